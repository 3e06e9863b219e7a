package source

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// A legend says what the pixels of a label map mean.
type legend struct {
	classes map[int]string // by value; "" is unlabelled
	// ofColour gives a colour's value. Without it, the values are grey levels or a palette's indices.
	ofColour func(red, green uint8) uint16
}

// labelPixels are a label map's values, row by row.
type labelPixels struct {
	size   image.Point
	values []uint16
}

func (l legend) decode(path string) (labelPixels, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		_, err = picture.Measure(data)
	}
	if err != nil {
		return labelPixels{}, err
	}
	stored, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return labelPixels{}, err
	}
	size := stored.Bounds().Size()
	pixels := labelPixels{size, make([]uint16, size.X*size.Y)}
	if l.ofColour != nil {
		for i, colours := 0, imaging.Clone(stored).Pix; i < len(pixels.values); i++ {
			pixels.values[i] = l.ofColour(colours[4*i], colours[4*i+1])
		}
		return pixels, nil
	}
	var samples []uint8
	stride := 1
	switch stored := stored.(type) {
	case *image.Gray:
		samples = stored.Pix
	case *image.Paletted:
		samples = stored.Pix
	case *image.Gray16:
		for i := range pixels.values {
			pixels.values[i] = uint16(stored.Pix[2*i])<<8 | uint16(stored.Pix[2*i+1])
		}
		return pixels, nil
	default:
		samples, stride = imaging.Clone(stored).Pix, 4
		for colour := range slices.Chunk(samples, stride) {
			if colour[0] != colour[1] || colour[0] != colour[2] {
				return labelPixels{}, errors.New("it is in colour, but a label map must hold class numbers, as grey levels or a palette's indices")
			}
		}
	}
	for i := range pixels.values {
		pixels.values[i] = uint16(samples[i*stride])
	}
	return pixels, nil
}

// bounds returns the rectangle around each value's pixels.
func (p labelPixels) bounds() map[int]image.Rectangle {
	bounds := map[int]image.Rectangle{}
	for y := range p.size.Y {
		row := p.values[y*p.size.X:][:p.size.X]
		for start, end := 0, 0; start < len(row); start = end {
			for end < len(row) && row[end] == row[start] {
				end++
			}
			value := int(row[start])
			bounds[value] = bounds[value].Union(image.Rect(start, y, end, y+1))
		}
	}
	return bounds
}

// addAreas gives an image its label map's size, an instance for each class in it, and its unlabelled pixels.
func (l legend) addAreas(target *Image, path string) *Problem {
	pixels, err := l.decode(path)
	if err != nil {
		return target.Reject(Malformed, "label map %s: %v", filepath.Base(path), err)
	}
	target.Width, target.Height = pixels.size.X, pixels.size.Y
	byValue, byClass := pixels.bounds(), map[string]image.Rectangle{}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		class, known := l.classes[value]
		if !known {
			return target.Reject(UnknownCategory, "no class has the pixel value %d", value)
		}
		byClass[class] = byClass[class].Union(byValue[value])
	}
	for _, class := range slices.Sorted(maps.Keys(byClass)) {
		if outline := l.outline(path, class); class == "" {
			target.Ignore = outline
		} else {
			target.Instances = append(target.Instances, Instance{Class: class, Box: geom.Of(byClass[class]), Stuff: true, Outline: outline})
		}
	}
	return nil
}

// outline reads the map again when it is drawn, so that memory holds no masks.
func (l legend) outline(path, class string) Outline {
	return Outline{drawn: func(height, width int) (mask.Mask, error) {
		pixels, err := l.decode(path)
		if err == nil && pixels.size != image.Pt(width, height) {
			err = fmt.Errorf("it is %dx%d, not %dx%d", pixels.size.X, pixels.size.Y, width, height)
		}
		if err != nil {
			return mask.Mask{}, fmt.Errorf("label map %s: %w", path, err)
		}
		var inside [1 << 16]uint8
		for value, name := range l.classes {
			if name == class && value == int(uint16(value)) {
				inside[value] = 1
			}
		}
		window := image.NewGray(image.Rect(0, 0, width, height))
		for i, value := range pixels.values {
			window.Pix[i] = inside[value]
		}
		return mask.FromGray(window, height, width), nil
	}}
}

// readLabelMaps reads maps that share a legend, whose every class is exhaustive.
func (in *input) readLabelMaps(paths []string, l legend) ([]Image, error) {
	classes := map[string]bool{}
	for _, class := range l.classes {
		classes[class] = true
	}
	delete(classes, "")
	return readEach(in, paths, func(path string) (Image, *Problem) {
		labelled, folder, name := Image{Origin: wholeFile(path), Exhaustive: classes}, filepath.Dir(path), bareName(path)
		own := ImageFile{Root: folder, Name: name + ".jpg"} // the stem alone could mean the map
		if above, below, found := cutAtFolder(folder, "annotations"); found {
			own = ImageFile{Root: filepath.Join(above, "images"), Name: filepath.Join(below, name)}
		}
		if problem := in.photoAmong(&labelled, ImageFile{Root: in.Images, Name: name, Folder: filepath.Base(folder)}, own); problem != nil {
			return labelled, problem
		}
		problem := l.addAreas(&labelled, path)
		return labelled, problem
	})
}
