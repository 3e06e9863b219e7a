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
	Rings       []ring
	Outlines    []string // SVG paths
	Labels      []label
	Heat        *heatMap
	Shared      bool // it shows the page's one copy of the image, and has no pixels of its own

	window image.Rectangle // the view
	pixels image.Image     // of the view, at full resolution
	side   int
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
	return &figure{View: geom.Of(window), window: window, pixels: picture.Cut(img, &view, keep), side: side}
}

// sharedFigure is a view of the image that a page stores once, with the "photo" template.
func sharedFigure(view geom.Box, description string) *figure {
	return &figure{Description: description, View: view, Shared: true}
}

func checkImage(img image.Image) error {
	if img == nil || img.Bounds().Empty() {
		return errors.New("the report's image has no pixels")
	}
	return nil
}

func boundsOf(img image.Image) image.Rectangle { return image.Rectangle{Max: img.Bounds().Size()} }

// addMask draws a mask, which may be nil.
func (f *figure) addMask(m *mask.Mask) {
	if m == nil {
		return
	}
	if path := outline(*m, f.window); path != "" {
		f.Outlines = append(f.Outlines, path)
	}
}

// pointOut rings a box that is easy to miss, and labels it unless the text is empty.
func (f *figure) pointOut(box geom.Box, text string) {
	radius := ringRadius * max(f.View.Width(), f.View.Height())
	if max(box.Width(), box.Height()) < 1.2*radius {
		x, y := box.Center()
		f.Rings = append(f.Rings, ring{x, y, radius})
		box = geom.Box{X0: x, Y0: y, X1: x, Y1: y}.Grow(radius, radius)
	}
	if text != "" {
		f.Labels = append(f.Labels, labelAt(box.Intersect(f.View).In(f.View), text))
	}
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

// Source returns the picture as a data URL.
func (f *figure) Source() (template.URL, error) {
	scale := float64(f.side) / max(f.View.Width(), f.View.Height())
	width, height := max(int(scale*f.View.Width()), 1), max(int(scale*f.View.Height()), 1)
	scaled := imaging.Resize(f.pixels, width, height, imaging.CatmullRom)
	opaque := imaging.Overlay(imaging.New(width, height, color.White), scaled, image.Point{}, 1)
	var file bytes.Buffer
	err := jpeg.Encode(&file, opaque, &jpeg.Options{Quality: jpegQuality})
	return dataURL("image/jpeg", file.Bytes()), err
}

func dataURL(mediaType string, file []byte) template.URL {
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(file))
}
