package source

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/textfile"
)

// sameBoxIoU is the overlap at which a flattened row's box is taken for a COCO instance's, however it was rounded.
const sameBoxIoU = 0.9

// pickledRef is an object with the phrases that refer to it.
type pickledRef struct {
	ID        id    `json:"ref_id"`
	ImageID   id    `json:"image_id"`
	AnnID     id    `json:"ann_id"`
	Split     label `json:"split"`
	Sentences []struct {
		ID   id    `json:"sent_id"`
		Sent label `json:"sent"`
		Raw  label `json:"raw"`
	} `json:"sentences"`
}

// flatRef is one phrase with its box, as evaluation scripts pass refCOCO around.
type flatRef struct {
	Name   label   `json:"img_id"` // a COCO name with a suffix
	Phrase label   `json:"sents"`
	Box    numbers `json:"bbox"`
	Width  number  `json:"width"`
	Height number  `json:"height"`
}

type refReader struct {
	*input
	photoSet
	instances string // the COCO file that the photos came from, if any
}

// readRefCOCO reads refCOCO, refCOCO+, refCOCOg or refCLEF, and returns the photos that have phrases.
func readRefCOCO(in *input) ([]Image, error) {
	path, err := findRefs(in.Path)
	if err != nil {
		return nil, err
	}
	r := refReader{input: in, instances: in.With}
	each, add := in.records, r.addFlat
	if !strings.HasPrefix(textfile.Ext(path), ".json") {
		each, add = in.pickledRecords, r.addPickled
		r.instances = cmp.Or(in.With, filepath.Join(filepath.Dir(path), "instances.json"))
	}
	if r.instances != "" {
		if err := r.readInstances(); err != nil {
			return nil, err
		}
	}
	err = each(path, func(origin Origin, data []byte) error {
		in.reject(add(origin, data))
		return nil
	})
	return r.images(false), err
}

var refsName = regexp.MustCompile(`(?i)^refs\(.*\)\.p$`)

// findRefs returns a file as it is, or the one pickle in a folder.
func findRefs(path string) (string, error) {
	if isFile(path) {
		return path, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return "", err
	}
	var names []string
	for _, entry := range entries {
		if refsName.MatchString(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	switch len(names) {
	case 0:
		return "", fmt.Errorf("%s holds no file like refs(unc).p", path)
	case 1:
		return filepath.Join(path, names[0]), nil
	}
	return "", fmt.Errorf("%s holds several ways to split the photos; name one of %s", path, strings.Join(names, ", "))
}

// readInstances keeps COCO's photos as they are, since refCOCO lists all their instances. Other
// photos have only the regions that someone referred to, such as a stretch of sky.
func (r *refReader) readInstances() error {
	images, ids, err := readCOCOFile(r.input, r.instances)
	for i, image := range images {
		photo := r.gather(ids[i], image)
		partial := r.Format == "refclef" || cocoNumber(image.Name) == ""
		if partial {
			photo.Exhaustive, photo.Folder = nil, "saiapr_tc-12"
		}
		for j, instance := range photo.Instances {
			photo.instanceOf[instance.Outline.id] = j
			photo.Instances[j].Stuff = partial
		}
	}
	return err
}

func (r *refReader) addPickled(origin Origin, data []byte) *Problem {
	var ref pickledRef
	if problem := origin.decode(data, &ref); problem != nil {
		return problem
	}
	origin = origin.withID(ref.ID)
	photo := r.byKey[ref.ImageID]
	if photo == nil {
		return origin.Reject(UnknownImage, "%s has no image with id %q", r.instances, ref.ImageID)
	}
	switch split := strings.ToLower(ref.Split.trimmed()); {
	case strings.HasPrefix(split, "test"):
		photo.Mark = Test
	case split == "val":
		photo.Mark = max(photo.Mark, Val)
	}
	target, known := photo.instanceOf[ref.AnnID]
	if !known || ref.AnnID == "" {
		return origin.Reject(Malformed, "image %s has no annotation with id %q in %s", ref.ImageID, ref.AnnID, r.instances)
	}
	if len(ref.Sentences) == 0 {
		return origin.Reject(EmptyMessage, "it has no sentences")
	}
	for _, sentence := range ref.Sentences {
		if !r.reject(photo.refer(origin.part("sentence", sentence.ID), cmp.Or(sentence.Sent.trimmed(), sentence.Raw.trimmed()), target)) {
			added := &photo.Queries[len(photo.Queries)-1]
			added.ID, added.Split = string(sentence.ID), ref.Split.trimmed()
		}
	}
	return nil
}

func (r *refReader) addFlat(origin Origin, data []byte) *Problem {
	var ref flatRef
	if problem := origin.decode(data, &ref); problem != nil {
		return problem
	}
	number := cocoNumber(ref.Name.trimmed())
	if number == "" {
		return origin.Reject(Malformed, "its img_id must be a COCO photo's name, such as COCO_train2014_000000000309_2")
	}
	image, problem := sizedImage(origin, r.file(number+".jpg"), ref.Width, ref.Height)
	if problem != nil {
		return problem
	}
	box, problem := image.clipSolid(origin, sizedBox(ref.Box...))
	if problem != nil {
		return problem
	}
	key := id(strings.TrimLeft(number, "0"))
	if r.instances == "" {
		photo := r.gather(key, image)
		return photo.refer(origin, ref.Phrase.trimmed(), photo.include(Instance{Class: "object", Box: box, Stuff: true}))
	}
	photo := r.byKey[key]
	if photo == nil {
		return origin.Reject(UnknownImage, "%s has no image with id %q", r.instances, key)
	}
	target, found := photo.instanceAt(box)
	if !found {
		return origin.Reject(BadBox, "image %s has no annotation with this box in %s", key, r.instances)
	}
	return photo.refer(origin, ref.Phrase.trimmed(), target)
}

func (p *gatheredPhoto) refer(origin Origin, phrase string, target int) *Problem {
	if phrase == "" {
		return origin.Reject(EmptyMessage, "the phrase has no text")
	}
	p.Queries = append(p.Queries, Query{Origin: origin, Kind: Refers, Text: phrase, Targets: []int{target}})
	return nil
}

// instanceAt returns the instance whose box is most like this one.
func (p *gatheredPhoto) instanceAt(box geom.Box) (index int, found bool) {
	best := sameBoxIoU
	for i, instance := range p.Instances {
		if overlap := instance.Box.IoU(box); overlap > best {
			index, found, best = i, true, overlap
		}
	}
	return index, found
}
