package source

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// yoloSlack is how far a box's centre and size may stray from 0 to 1, as in Ultralytics.
const yoloSlack = 0.01

// addRows reads an image's label file. A bad row spoils the image, since its object would look absent.
func (c yoloConfig) addRows(in *input, image *Image) *Problem {
	lines, err := in.labelLines(image.File)
	if err != nil {
		return image.Reject(Malformed, "%v", err)
	}
	seen := map[string]bool{"": true} // a repeated row is one object
	for i, line := range lines {
		fields := strings.Fields(line)
		row := strings.Join(fields, " ")
		if seen[row] {
			continue
		}
		seen[row] = true
		instance, problem := c.instance(image, fields)
		if problem != nil {
			problem.Record = fmt.Sprintf("line %d", i+1)
			return problem
		}
		image.Instances = append(image.Instances, instance)
	}
	return nil
}

func (c yoloConfig) instance(image *Image, fields []string) (Instance, *Problem) {
	values := make([]float64, len(fields))
	for i, field := range fields {
		if values[i] = parseNumber([]byte(strings.Replace(field, ",", ".", 1))); math.IsNaN(values[i]) {
			return Instance{}, image.Reject(Malformed, "%.40q is not a number", field)
		}
	}
	instance := Instance{Class: c.Names[values[0]]}
	width, height := float64(image.Width), float64(image.Height)
	var box geom.Box
	switch columns, posed := len(values), len(c.Keypoints) > 0; {
	case instance.Class == "":
		return instance, image.Reject(UnknownCategory, "names has no class %s", fields[0])
	case columns == 5, posed && columns == 5+c.Keypoints[0]*c.Keypoints[1]:
		box = geom.Sized(values[1]-values[3]/2, values[2]-values[4]/2, values[3], values[4])
	case columns == 6:
		return instance, image.Reject(Malformed, "a sixth column is a prediction's confidence; labels are class, x, y, width and height alone")
	case posed:
		return instance, image.Reject(Malformed, "the row has %d columns, and kpt_shape %v needs %d", columns, c.Keypoints, 5+c.Keypoints[0]*c.Keypoints[1])
	case columns < 5 || columns%2 == 0:
		return instance, image.Reject(Malformed, "%d columns are neither a box nor a polygon; keypoints need kpt_shape, and a confidence must be removed", columns)
	default:
		box, instance.Outline = yoloBounds(values[1:]), yoloOutline(values[1:], width, height)
	}
	x, y := box.Center()
	if min(x, y) < -yoloSlack || max(x, y, box.Width(), box.Height()) > 1+yoloSlack {
		return instance, image.Reject(BadBox, "coordinates must be shares of the image's size, from 0 to 1")
	}
	var problem *Problem
	instance.Box, problem = image.clip(box.OutOf(geom.Sized(0, 0, width, height)))
	return instance, problem
}

// yoloOutline scales a polygon to hundredths of a pixel, which COCO's own are in and which pack small.
func yoloOutline(polygon []float64, width, height float64) Outline {
	text := []byte("[[")
	for point := range slices.Chunk(polygon, 2) {
		text = append(strconv.AppendFloat(text, point[0]*width, 'f', 2, 64), ',')
		text = append(strconv.AppendFloat(text, point[1]*height, 'f', 2, 64), ',')
	}
	shape, _ := pack(append(text[:len(text)-1], "]]"...)) // it fails only far beyond the image
	return Outline{shape: shape}
}

// yoloBounds returns the smallest box around a polygon.
func yoloBounds(polygon []float64) geom.Box {
	bounds := geom.Sized(polygon[0], polygon[1], 0, 0)
	for point := range slices.Chunk(polygon, 2) {
		bounds = bounds.Union(geom.Sized(point[0], point[1], 0, 0))
	}
	return bounds
}
