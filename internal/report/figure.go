package report

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/jpeg"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// The longer side of a picture as it is stored in the page: about twice the size at which it is shown.
const (
	largeSide  = 1280
	mediumSide = 560
	smallSide  = 280
)

const (
	jpegQuality = 82
	ringRadius  = 0.022 // of the ring that points out a tiny box, as a share of the view's longer side
)

// A figure is a view of the image with marks drawn over it. Marks are in source pixels.
type figure struct {
	Description string // for those who cannot see it
	Caption     string
	View        geom.Box
	Regions     []geom.Box
	Boxes       []geom.Box
	Spelled     []geom.Box // boxes that a text spells
	Rings       []ring
	Outlines    []string // SVG paths
	Ignored     []string // likewise, around the pixels that leave a loss
	Wanted      []string // likewise, around a mask that would have been right
	Labels      []label
	Heat        *heatMap
	Source      template.URL // its own pixels, if it has any
	// Photo names a copy of the whole image that the page stores once, with the "photo" template.
	// The figure is that copy if it has a Source, and otherwise shows it.
	Photo string

	window image.Rectangle // the view
}

type ring struct{ X, Y, Radius float64 }

// A label is placed in percent of the figure, so that its text keeps its size at any scale.
type label struct {
	Text      string
	Left, Top float64
	Align     string // "start", "middle" or "end"
	Below     bool
}

// newFigure cuts a view from the image as a model's is cut, dimmed outside keep unless that is nil.
func newFigure(img image.Image, view geom.Box, keep *mask.Mask, side int) *figure {
	window := view.Pixels(boundsOf(img))
	return &figure{View: geom.Of(window), window: window, Source: jpegURL(picture.Cut(img, &view, keep), side)}
}

// storedPhoto is the copy of an image that a page stores under a name.
func storedPhoto(img image.Image, name string, side int) *figure {
	f := newFigure(img, geom.Of(boundsOf(img)), nil, side)
	f.Photo = name
	return f
}

// share returns a view of a stored photo, which adds no pixels to the page.
func (f *figure) share(view geom.Box, description string) *figure {
	return &figure{Description: description, View: view, Photo: f.Photo, window: view.Pixels(f.window)}
}

// A framer makes the figure of a view, which sets off keep unless that is nil. Any pixels are stored at the given side.
type framer func(view geom.Box, keep *mask.Mask, side int) *figure

// cutFrom is the framer whose figures have pixels of their own.
func cutFrom(img image.Image) framer {
	return func(view geom.Box, keep *mask.Mask, side int) *figure { return newFigure(img, view, keep, side) }
}

// frame is the framer whose figures share a stored photo. It outlines a mask, since it has no pixels to dim.
func (f *figure) frame(view geom.Box, keep *mask.Mask, _ int) *figure {
	shared := f.share(view, "")
	shared.addMask(keep)
	return shared
}

func checkImage(img image.Image) error {
	if img == nil || img.Bounds().Empty() {
		return errors.New("the report's image has no pixels")
	}
	return nil
}

func boundsOf(img image.Image) image.Rectangle { return image.Rectangle{Max: img.Bounds().Size()} }

// addMask draws a mask, which may be nil.
func (f *figure) addMask(m *mask.Mask) { f.Outlines = f.appendOutline(f.Outlines, m) }

func (f *figure) appendOutline(paths []string, m *mask.Mask) []string {
	if m == nil {
		return paths
	}
	if path := outline(*m, f.window); path != "" {
		return append(paths, path)
	}
	return paths
}

// pointOut rings a box that is easy to miss, and labels it unless the text is empty.
func (f *figure) pointOut(box geom.Box, text string) { f.pointOutWith(ringRadius, box, text) }

// pointOutWith is pointOut with a ring of another size. It reports whether the box got one.
func (f *figure) pointOutWith(radius float64, box geom.Box, text string) (ringed bool) {
	radius *= max(f.View.Width(), f.View.Height())
	if ringed = max(box.Width(), box.Height()) < 1.2*radius; ringed {
		x, y := box.Center()
		f.Rings = append(f.Rings, ring{x, y, radius})
		box = geom.Box{X0: x, Y0: y, X1: x, Y1: y}.Grow(radius, radius)
	}
	if text != "" {
		f.Labels = append(f.Labels, labelAt(box.Intersect(f.View).In(f.View), text))
	}
	return ringed
}

// labelAt centres a label above a box, which is given as shares of the figure, or moves it in from an edge.
func labelAt(at geom.Box, text string) label {
	middle, _ := at.Center()
	l := label{Text: text, Left: 100 * middle, Top: 100 * at.Y0, Align: "middle"}
	switch {
	case middle < 0.15:
		l.Left, l.Align = 100*at.X0, "start"
	case middle > 0.85:
		l.Left, l.Align = 100*at.X1, "end"
	}
	if at.Y0 < 0.08 && at.Y1 < 0.9 {
		l.Top, l.Below = 100*at.Y1, true
	}
	return l
}

// Aspect returns the view's width over its height.
func (f *figure) Aspect() float64 { return f.View.Width() / f.View.Height() }

// Size says how large the view is in the source image.
func (f *figure) Size() string { return sizeOf(f.View) }

func sizeOf(box geom.Box) string { return fmt.Sprintf("%.0f × %.0f px", box.Width(), box.Height()) }

// jpegURL returns a picture as a data URL, with its longer side scaled to side.
func jpegURL(pixels image.Image, side int) template.URL {
	size := pixels.Bounds().Size()
	scale := float64(side) / float64(max(size.X, size.Y))
	width, height := max(int(scale*float64(size.X)), 1), max(int(scale*float64(size.Y)), 1)
	scaled := imaging.Resize(pixels, width, height, imaging.CatmullRom)
	opaque := imaging.Overlay(imaging.New(width, height, color.White), scaled, image.Point{}, 1)
	var file bytes.Buffer
	_ = jpeg.Encode(&file, opaque, &jpeg.Options{Quality: jpegQuality}) // in memory, only a side over 65,535 fails
	return dataURL("image/jpeg", file.Bytes())
}

func dataURL(mediaType string, file []byte) template.URL {
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(file))
}
