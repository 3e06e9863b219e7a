package source

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/internal/progress"
)

// cocoFile holds the parts that Fovea uses of a file in COCO's form: instances, captions, LVIS or parts.
type cocoFile struct {
	*input
	name        string
	images      []cocoImage
	annotations [][]cocoAnnotation // in chunks, so that growing copies nothing
	categories  []cocoCategory
}

type cocoImage struct {
	ID       id     `json:"id"`
	FileName label  `json:"file_name"`
	URL      label  `json:"coco_url"`
	Width    number `json:"width"`
	Height   number `json:"height"`
	// LVIS and PACO verify only some classes in each image.
	Negatives  *[]id `json:"neg_category_ids"`
	Incomplete []id  `json:"not_exhaustive_category_ids"`
}

type cocoAnnotation struct {
	Segmentation segmentation `json:"segmentation"`
	ID           id           `json:"id"`
	ImageID      id           `json:"image_id"`
	CategoryID   id           `json:"category_id"`
	Box          numbers      `json:"bbox"`
	Caption      *label       `json:"caption"`
	Crowd        crowdFlag    `json:"iscrowd"`
	Area         skipped      `json:"area"`
}

type cocoCategory struct {
	ID   id    `json:"id"`
	Name label `json:"name"`
}

// crowdFlag is 0 or 1 in COCO itself, and a boolean or a string in what some labelling tools export.
type crowdFlag struct{ set, invalid bool }

func (c *crowdFlag) UnmarshalJSON(data []byte) error {
	switch strings.ToLower(strings.Trim(string(data), `"`)) {
	case "0", "0.0", "false", "null":
	case "1", "1.0", "true":
		c.set = true
	default:
		c.invalid = true
	}
	return nil
}

// readCOCO reads a file in COCO's form. An image with a bad annotation is dropped whole, since what
// is left of it would make an object that is there look absent.
func readCOCO(in *input) ([]Image, error) {
	images, _, err := readCOCOFile(in, in.Path)
	return images, err
}

// readCOCOFile also returns each image's id in the file. An instance's is that of its outline.
func readCOCOFile(in *input, path string) (images []Image, ids []id, err error) {
	var f cocoFile
	read := func(quickly bool) error {
		f = cocoFile{input: in, name: path}
		return in.text(path, func(text io.Reader) error {
			if err := f.decode(text, quickly); err != nil {
				return fmt.Errorf("not a COCO instances file: %w", err)
			}
			return nil
		})
	}
	// Only the plain reading can say where in the file a fault is.
	if !isFile(path) || read(true) != nil {
		if err := read(false); err != nil {
			return nil, nil, err
		}
	}
	classes, err := f.classes()
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return f.assemble(classes)
}

func (f *cocoFile) decode(text io.Reader, quickly bool) error {
	dec := jsontext.NewDecoder(text)
	err := open(dec, jsontext.BeginObject)
	for seen := map[string]bool{}; err == nil && dec.PeekKind() != '}'; {
		var token jsontext.Token
		if token, err = dec.ReadToken(); err != nil {
			break
		}
		key := strings.ToLower(token.String())
		switch {
		case seen[key]:
			err = fmt.Errorf("it has %q twice", key)
		case key == "images":
			f.images, err = readList[cocoImage](dec)
		case key == "categories":
			f.categories, err = readList[cocoCategory](dec)
		case key == "annotations" && quickly && dec.PeekKind() == '[':
			dec, text, err = f.readAnnotations(dec, text)
		case key == "annotations":
			f.annotations, err = readChunks[cocoAnnotation](dec)
		default:
			err = dec.SkipValue()
		}
		seen[key] = true
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	switch {
	case err != nil:
		return err
	case len(f.images) == 0:
		return errors.New(`it has no "images"`)
	case len(f.annotations) == 0:
		return errors.New(`it has no "annotations"`)
	case len(f.categories) == 0 && !f.hasOnlyCaptions():
		return errors.New(`it has no "categories"`)
	}
	return expectEnd(dec)
}

func (f *cocoFile) hasOnlyCaptions() bool {
	first := f.annotations[0][0]
	return first.Caption != nil && first.Box == nil
}

// classes returns the class names by id. Every label depends on them, so a bad category fails the file.
func (f *cocoFile) classes() (map[id]string, error) {
	byID := map[id]string{}
	for i, category := range f.categories {
		name := category.Name.trimmed()
		if category.ID == "" || name == "" {
			return nil, fmt.Errorf("categories[%d] needs an id and a name", i)
		}
		if other, taken := byID[category.ID]; taken && other != name {
			return nil, fmt.Errorf("categories[%d]: id %s names both %q and %q", i, category.ID, other, name)
		}
		byID[category.ID] = name
	}
	return byID, nil
}

// assemble gives each image its annotations, and returns the sound ones.
func (f *cocoFile) assemble(classes map[id]string) (images []Image, ids []id, err error) {
	images = make([]Image, len(f.images))
	byID := make(map[id]int, len(images))
	spoiled := map[id]bool{}
	for i, record := range f.images {
		var problem *Problem
		images[i], problem = f.image(record, f.origin("images", i, record.ID))
		if first, repeated := byID[record.ID]; repeated && problem == nil {
			problem = images[i].Reject(RepeatedID, "%s has the same id", images[first].Record)
		}
		if byID[record.ID] = i; f.reject(problem) {
			spoiled[record.ID] = true
		}
	}
	places, err := f.placeAnnotations(images, byID)
	if err != nil {
		return nil, nil, err
	}
	index, captions := 0, f.hasOnlyCaptions()
	for n, chunk := range f.annotations {
		for i := range chunk {
			record, problem := &chunk[i], (*Problem)(nil)
			switch at := places[n][i]; {
			case at < 0:
				problem = Origin{}.Reject(UnknownImage, "no image has id %q", record.ImageID)
			case captions:
				problem = record.describe(&images[at])
			default:
				problem = record.addTo(&images[at], index, classes)
			}
			if problem != nil {
				problem.Origin, spoiled[record.ImageID] = f.origin("annotations", index, record.ID), true
				f.reject(problem)
			}
			index++
		}
		f.annotations[n] = nil
	}
	if !captions {
		f.markExhaustive(images, classes)
	}

	sound := images[:0]
	for i, record := range f.images {
		if !spoiled[record.ID] {
			sound, ids = append(sound, images[i]), append(ids, record.ID)
		}
	}
	return sound, ids, nil
}

// placeAnnotations returns each annotation's image, or -1, and gives the images just the room that their instances need.
func (f *cocoFile) placeAnnotations(images []Image, byID map[id]int) ([][]int32, error) {
	places, counts := make([][]int32, len(f.annotations)), make([]atomic.Int32, len(images))
	err := progress.ForEach(f.ctx, nil, "", f.annotations, func(n int, chunk []cocoAnnotation) {
		places[n] = make([]int32, len(chunk))
		for i := range chunk {
			at, known := byID[chunk[i].ImageID]
			if !known {
				at = -1
			} else if chunk[i].Box != nil {
				counts[at].Add(1)
			}
			places[n][i] = int32(at)
		}
	})
	for i := range counts {
		images[i].Instances = slices.Grow(images[i].Instances, int(counts[i].Load()))
	}
	return places, err
}

func (f *cocoFile) origin(list string, index int, recordID id) Origin {
	return Origin{File: f.name, Record: recordName(list, index, recordID)}
}

func recordName(list string, index int, recordID id) string {
	return Origin{Record: list + "[" + strconv.Itoa(index) + "]"}.withID(recordID).Record
}

func (f *cocoFile) image(c cocoImage, origin Origin) (Image, *Problem) {
	file := f.file(string(c.FileName))
	file.Folder = path.Base(path.Dir(string(c.URL)))
	// LVIS has no file_name, or one from another release.
	if c.URL != "" && (c.FileName == "" || c.Negatives != nil && cocoNumber(string(c.URL)) != "") {
		file.Name = path.Base(string(c.URL))
	}
	if f.Format == "partimagenet" { // one release has a folder for each synset
		file.Folder, _, _ = strings.Cut(file.Name, "_")
	}
	if c.ID == "" || file.Name == "" {
		return Image{Origin: origin}, origin.Reject(Malformed, "an image needs an id and a file_name")
	}
	image, problem := sizedImage(origin, file, c.Width, c.Height)
	if image.Origin = origin; c.URL != "" && cocoNumber(file.Name) == "" && cocoNumber(string(c.URL)) != "" {
		image.IDs = []string{NameID(string(c.URL))}
	}
	return image, problem
}

// describe adds a caption to its image. The caller fills in the origin of a problem.
func (a *cocoAnnotation) describe(image *Image) *Problem {
	if a.Caption == nil || a.Caption.trimmed() == "" {
		return image.Reject(EmptyMessage, "the caption has no text")
	}
	image.Captions = append(image.Captions, a.Caption.trimmed())
	return nil
}

// addTo adds the annotation at this index to its image. The caller fills in the origin of a problem.
func (a *cocoAnnotation) addTo(image *Image, index int, classes map[id]string) *Problem {
	class, known := classes[a.CategoryID]
	switch b := a.Box; {
	case !known:
		return image.Reject(UnknownCategory, "no category has id %q", a.CategoryID)
	case a.Crowd.invalid:
		return image.Reject(Malformed, "iscrowd must be 0 or 1")
	case len(b) != 4 || !(b[2] >= 0 && b[3] >= 0) || math.IsNaN(b[0]+b[1]):
		return image.Reject(BadBox, "bbox must be four numbers, [x, y, width, height], with no negative size")
	case image.Width == 0:
		return nil // the image's own record was rejected
	}
	box, problem := image.clip(sizedBox(a.Box...))
	if problem == nil {
		outline := Outline{shape: a.Segmentation, index: index, id: a.ID}
		image.Instances = append(image.Instances, Instance{Class: class, Box: box, Crowd: a.Crowd.set, Outline: outline})
	}
	return problem
}
