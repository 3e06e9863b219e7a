package source

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// cocoFile holds the parts of a COCO instances file that Fovea uses.
type cocoFile struct {
	name        string
	images      []cocoImage
	annotations []cocoAnnotation
	categories  []cocoCategory
}

type cocoImage struct {
	ID        id       `json:"id"`
	FileName  label    `json:"file_name"`
	URL       label    `json:"coco_url"`
	Width     number   `json:"width"`
	Height    number   `json:"height"`
	Negatives *skipped `json:"neg_category_ids"` // only LVIS has it
}

type cocoAnnotation struct {
	Segmentation segmentation `json:"segmentation"`
	ID           id           `json:"id"`
	ImageID      id           `json:"image_id"`
	CategoryID   id           `json:"category_id"`
	Box          numbers      `json:"bbox"`
	Crowd        crowdFlag    `json:"iscrowd"`
}

type cocoCategory struct {
	ID   id    `json:"id"`
	Name label `json:"name"`
}

// crowdFlag is 0 or 1 in COCO itself, and a boolean or a string in what some labelling tools export.
type crowdFlag struct{ set, invalid bool }

func (c *crowdFlag) UnmarshalJSON(data []byte) error {
	switch strings.Trim(string(data), `"`) {
	case "0", "0.0", "false", "null":
	case "1", "1.0", "true":
		c.set = true
	default:
		c.invalid = true
	}
	return nil
}

// readCOCO reads an instances file. An image with a bad annotation is dropped whole, since what
// is left of it would make an object that is there look absent.
func readCOCO(in *input) ([]Image, error) {
	images, _, err := readCOCOFile(in, in.Path)
	return images, err
}

// readCOCOFile also returns each image's id in the file. An instance's is that of its outline.
func readCOCOFile(in *input, path string) (images []Image, ids []id, err error) {
	err = in.text(path, func(text io.Reader) error {
		images, ids, err = parseCOCO(in, text, path)
		return err
	})
	return images, ids, err
}

func parseCOCO(in *input, text io.Reader, name string) ([]Image, []id, error) {
	file := cocoFile{name: name}
	if err := file.decode(text); err != nil {
		return nil, nil, fmt.Errorf("not a COCO instances file: %w", err)
	}
	classes, exhaustive, err := file.classes()
	if err != nil {
		return nil, nil, err
	}

	var problems []Problem
	images := make([]Image, len(file.images))
	byID := make(map[id]*Image, len(images))
	spoiled := map[id]bool{}
	for i, record := range file.images {
		var problem *Problem
		origin := file.origin("images", i, record.ID)
		images[i], problem = record.image(origin, exhaustive)
		if first := byID[record.ID]; first != nil && problem == nil {
			problem = origin.Reject(RepeatedID, "%s has the same id", first.Record)
		}
		if problem != nil {
			problems, spoiled[record.ID] = append(problems, *problem), true
		}
		byID[record.ID] = &images[i]
	}
	for i, record := range file.annotations {
		if problem := record.addTo(byID[record.ImageID], i, classes); problem != nil {
			problem.Origin = file.origin("annotations", i, record.ID)
			problems, spoiled[record.ImageID] = append(problems, *problem), true
		}
	}

	in.problems = append(in.problems, problems...)
	var ids []id
	sound := images[:0]
	for i, record := range file.images {
		if !spoiled[record.ID] {
			images[i].Instances = slices.Clone(images[i].Instances) // sheds the spare capacity
			images[i].Root = in.Images
			sound, ids = append(sound, images[i]), append(ids, record.ID)
		}
	}
	return sound, ids, nil
}

func (f *cocoFile) decode(text io.Reader) error {
	dec := jsontext.NewDecoder(text)
	err := eachItem(dec, jsontext.BeginObject, func() error {
		key, err := dec.ReadToken()
		if err != nil {
			return err
		}
		switch key.String() {
		case "images":
			return appendRecords(dec, &f.images)
		case "annotations":
			return appendRecords(dec, &f.annotations)
		case "categories":
			return appendRecords(dec, &f.categories)
		}
		return dec.SkipValue()
	})
	if err != nil {
		return err
	}
	switch {
	case len(f.images) == 0:
		return errors.New(`it has no "images"`)
	case len(f.annotations) == 0:
		return errors.New(`it has no "annotations"`)
	case len(f.categories) == 0:
		return errors.New(`it has no "categories"`)
	case f.images[0].Negatives != nil:
		return errors.New("it looks like LVIS, where a class without a box need not be absent")
	}
	return expectEnd(dec)
}

// classes returns the class names by id, and as a set. Every label depends on them, so a bad
// category fails the file.
func (f *cocoFile) classes() (map[id]string, map[string]bool, error) {
	byID, set := map[id]string{}, map[string]bool{}
	for i, category := range f.categories {
		name := strings.TrimSpace(string(category.Name))
		if category.ID == "" || name == "" {
			return nil, nil, fmt.Errorf("categories[%d] needs an id and a name", i)
		}
		if other, taken := byID[category.ID]; taken && other != name {
			return nil, nil, fmt.Errorf("categories[%d]: id %s names both %q and %q", i, category.ID, other, name)
		}
		byID[category.ID], set[name] = name, true
	}
	return byID, set, nil
}

func (f *cocoFile) origin(list string, index int, recordID id) Origin {
	return Origin{File: f.name, Record: recordName(list, index, recordID)}
}

func recordName(list string, index int, recordID id) string {
	record := fmt.Sprintf("%s[%d]", list, index)
	if recordID != "" {
		record += " (id " + string(recordID) + ")"
	}
	return record
}

func (c cocoImage) image(origin Origin, exhaustive map[string]bool) (Image, *Problem) {
	if c.ID == "" || c.FileName == "" {
		return Image{Origin: origin}, origin.Reject(Malformed, "an image needs an id and a file_name")
	}
	if !isPixelCount(c.Width) || !isPixelCount(c.Height) {
		return Image{Origin: origin}, origin.Reject(Malformed, "width and height must be positive whole numbers")
	}
	return Image{
		Origin:     origin,
		ImageFile:  ImageFile{Name: string(c.FileName), Folder: path.Base(path.Dir(string(c.URL)))},
		Width:      int(c.Width),
		Height:     int(c.Height),
		Exhaustive: exhaustive,
	}, nil
}

func isPixelCount(n number) bool { return n >= 1 && n <= math.MaxInt32 && n == number(int(n)) }

// addTo adds the annotation at this index to its image. The caller fills in the origin of a problem.
func (a cocoAnnotation) addTo(image *Image, index int, classes map[id]string) *Problem {
	var here Origin
	if image == nil {
		return here.Reject(UnknownImage, "no image has id %q", a.ImageID)
	}
	class, known := classes[a.CategoryID]
	if !known {
		return here.Reject(UnknownCategory, "no category has id %q", a.CategoryID)
	}
	if a.Crowd.invalid {
		return here.Reject(Malformed, "iscrowd must be 0 or 1")
	}
	box, ok := a.box()
	if !ok {
		return here.Reject(BadBox, "bbox must be four numbers, [x, y, width, height], with no negative size")
	}
	if image.Width == 0 {
		return nil // the image's own record was rejected
	}
	// Boxes may overhang the edge, and COCO itself has a few with no width or height.
	inside := box.Intersect(geom.Sized(0, 0, float64(image.Width), float64(image.Height)))
	if inside.Width() < 0 || inside.Height() < 0 || (inside.Area() == 0 && box.Area() > 0) {
		return here.Reject(BadBox, "bbox lies outside the %dx%d image", image.Width, image.Height)
	}
	outline := Outline{shape: a.Segmentation, index: index, id: a.ID}
	image.Instances = append(image.Instances, Instance{Class: class, Box: inside, Crowd: a.Crowd.set, Outline: outline})
	return nil
}

func (a cocoAnnotation) box() (geom.Box, bool) {
	b := a.Box
	if len(b) != 4 || slices.ContainsFunc(b, math.IsNaN) {
		return geom.Box{}, false
	}
	return geom.Sized(b[0], b[1], b[2], b[3]), b[2] >= 0 && b[3] >= 0
}
