package source

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
)

const maxReasonSegShapes = 1000

type reasonSegRecord struct {
	Texts    oneOrMore[string] `json:"text"`
	Sentence any               `json:"is_sentence"`
	Shapes   []struct {
		Label  string    `json:"label"`
		Points []numbers `json:"points"`
	} `json:"shapes"`
}

var reasonSegKinds = map[string]QueryKind{"true": Reasons, "1": Reasons, "false": Refers, "0": Refers}

// readReasonSeg reads LISA's JSON files: one, or all in a folder.
func readReasonSeg(in *input) ([]Image, error) {
	if in.With != "" {
		return nil, errors.New("reasonseg takes no with=FILE: its explanations are not read")
	}
	paths, err := in.filesUnder(in.Path, endingIn(".json"))
	if err != nil {
		return nil, err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(filepath.Dir(path)) == "explanatory" })
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s: there is no JSON file of an image in it", in.Path)
	}
	return readEach(in, paths, in.reasonSegImage)
}

func (in *input) reasonSegImage(path string) (Image, *Problem) {
	image, folder, name := Image{Origin: wholeFile(path)}, filepath.Dir(path), bareName(path)
	var record reasonSegRecord
	if problem := in.labelJSON(image.Origin, &record); problem != nil {
		return image, problem
	}
	kind, known := reasonSegKinds[strings.ToLower(fmt.Sprint(record.Sentence))]
	for i, text := range record.Texts {
		if text = strings.TrimSpace(text); text != "" {
			image.Queries = append(image.Queries, Query{Origin: Origin{path, fmt.Sprintf("text[%d]", i)}, Kind: kind, Text: text})
		}
	}
	if !known || len(image.Queries) == 0 || record.Shapes == nil {
		return image, image.Reject(Malformed, "it needs a text, a list of shapes, and is_sentence as true or false")
	}
	problem := in.photoAmong(&image, ImageFile{Root: folder, Name: name}, ImageFile{Root: in.Images, Name: name, Folder: filepath.Base(folder)})
	if problem == nil {
		problem = in.measure(&image)
	}
	if problem != nil {
		return image, problem
	}
	target, ignored, err := record.paint(image.Height, image.Width)
	if err != nil {
		return image, image.Reject(Malformed, "%v", err)
	}
	if ignored.Area() > 0 {
		image.Ignore = paintedOutline(ignored)
	}
	if target.Area() > 0 {
		image.Instances = []Instance{{Class: "target", Box: geom.Of(target.Bounds()), Stuff: true, Outline: paintedOutline(target)}}
		for i := range image.Queries {
			image.Queries[i].Targets = []int{0}
		}
	}
	return image, nil
}

// paint lays the shapes over each other as LISA does: the largest first, and the later of two equals.
func (r reasonSegRecord) paint(height, width int) (target, ignored mask.Mask, err error) {
	if len(r.Shapes) > maxReasonSegShapes {
		return target, ignored, fmt.Errorf("it has %d shapes, and the limit is %d", len(r.Shapes), maxReasonSegShapes)
	}
	type layer struct {
		pixels mask.Mask
		area   int
		ignore bool
	}
	var layers []layer
	for i, shape := range r.Shapes {
		name := strings.ToLower(strings.TrimSpace(shape.Label))
		if name == "flag" {
			continue
		}
		if shape.Points == nil || slices.ContainsFunc(shape.Points, func(point numbers) bool { return len(point) != 2 }) {
			return target, ignored, fmt.Errorf("shapes[%d]: points must be a list of [x, y]", i)
		}
		pixels, err := mask.Trace(slices.Concat(shape.Points...), height, width)
		if err != nil {
			return target, ignored, fmt.Errorf("shapes[%d]: %w", i, err)
		}
		layers = append(layers, layer{pixels, pixels.Area(), strings.Contains(name, "ignore")})
	}
	slices.SortStableFunc(layers, func(a, b layer) int { return cmp.Compare(a.area, b.area) })
	target = mask.Mask{Height: height, Width: width}
	ignored = target
	for _, layer := range slices.Backward(layers) {
		if layer.ignore {
			target, ignored = target.Minus(layer.pixels), mask.Union(ignored, layer.pixels)
		} else {
			target, ignored = mask.Union(target, layer.pixels), ignored.Minus(layer.pixels)
		}
	}
	return target, ignored, nil
}

func paintedOutline(painted mask.Mask) Outline {
	return Outline{drawn: func(int, int) (mask.Mask, error) { return painted, nil }}
}
