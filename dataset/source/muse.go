package source

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// museRecord is an image in PixelLM's MUSE. Its three lists run in parallel.
type museRecord struct {
	FileName  label          `json:"file_name"`
	URL       label          `json:"coco_url"`
	Width     number         `json:"width"`
	Height    number         `json:"height"`
	Questions []label        `json:"questions"`
	Targets   [][]museTarget `json:"answers"`
	Replies   []label        `json:"text_answers"`
	Unused    skipped        `json:"ann_list"`
}

type museTarget struct {
	Shape     segmentation `json:"segmentation"`
	Category  label        `json:"category_name"`
	Rephrased label        `json:"rephrased_name"`
}

// readMUSE reads questions whose answers are several masks. A bad question spoils only itself.
func readMUSE(in *input) (images []Image, err error) {
	err = in.records(in.Path, func(origin Origin, data []byte) error {
		if image, problem := in.museImage(origin, data); !in.reject(problem) && len(image.Queries) > 0 {
			images = append(images, image)
		}
		return nil
	})
	if err == nil && len(images)+len(in.problems) == 0 {
		err = fmt.Errorf("%s: the file has no records", in.Path)
	}
	return images, err
}

func (in *input) museImage(origin Origin, data []byte) (Image, *Problem) {
	var r museRecord
	if problem := origin.decode(data, &r); problem != nil {
		return Image{}, problem
	}
	folder, name := path.Split(string(r.URL))
	image, problem := sizedImage(origin, in.file(cmp.Or(string(r.FileName), name)), r.Width, r.Height)
	switch {
	case r.FileName == "" && r.URL == "":
		return Image{}, origin.Reject(Malformed, "it needs a file_name or a coco_url")
	case problem != nil:
		return Image{}, problem
	case len(r.Questions) == 0 || len(r.Targets) != len(r.Questions) || (len(r.Replies) > 0 && len(r.Replies) != len(r.Questions)):
		return Image{}, origin.Reject(Malformed, "it has %d questions, %d answers and %d text_answers", len(r.Questions), len(r.Targets), len(r.Replies))
	}
	if folder != "" {
		image.Folder = path.Base(folder)
	}
	known := map[museTarget]int{} // questions about one object share its instance
	for i, text := range r.Questions {
		query := Query{Origin: Origin{origin.File, fmt.Sprintf("%s, question %d", origin.Record, i+1)}, Kind: Reasons, Text: text.trimmed()}
		if len(r.Replies) > 0 {
			query.Answer = strings.ReplaceAll(r.Replies[i].trimmed(), "{seg}", protocol.SegToken)
		}
		in.reject(addMUSEQuery(&image, query, r.Targets[i], known))
	}
	return image, nil
}

func addMUSEQuery(image *Image, query Query, targets []museTarget, known map[museTarget]int) *Problem {
	if query.Text == "" {
		return query.Reject(EmptyMessage, "the question has no text")
	}
	if count := strings.Count(query.Answer, protocol.SegToken); query.Answer != "" && count != len(targets) {
		return query.Reject(Malformed, "its text answer has %d {seg} for %d masks", count, len(targets))
	}
	instances := make([]Instance, len(targets))
	for i, target := range targets {
		var err error
		if instances[i], err = target.instance(image); err != nil {
			return query.Reject(Malformed, "mask %d: %v", i+1, err)
		}
	}
	for i, target := range targets {
		key := museTarget{Shape: target.Shape, Category: label(instances[i].Class)}
		if _, listed := known[key]; !listed {
			known[key], image.Instances = len(image.Instances), append(image.Instances, instances[i])
		}
		query.Targets = append(query.Targets, known[key])
	}
	image.Queries = append(image.Queries, query)
	return nil
}

func (t museTarget) instance(image *Image) (Instance, error) {
	class := cmp.Or(t.Category.trimmed(), t.Rephrased.trimmed())
	if class == "" || t.Shape == "" {
		return Instance{}, errors.New("it needs a segmentation and a category_name")
	}
	drawn, err := t.Shape.draw(image.Height, image.Width)
	bounds := drawn.Bounds()
	if err == nil && bounds.Empty() {
		err = errors.New("it covers no pixel of the image")
	}
	return Instance{Class: class, Box: geom.Of(bounds), Stuff: true, Outline: Outline{shape: t.Shape}}, err
}
