package eval

import (
	"cmp"
	"fmt"
	"image"
	"path/filepath"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

var ownDataset = &Benchmark{
	Name: "dataset", Title: "a Fovea dataset", Metric: "mean score", MaxTokens: 256,
	split: string(dataset.Val), load: loadDataset, grade: gradeExample, parts: datasetParts,
	ideal: func(it *item) Prediction {
		if it.isMask {
			return idealMask(it)
		}
		return Prediction{Answer: it.answers[0]}
	},
}

// The groups of rows, by how they are scored. Each row is in that of its kind too.
const (
	textRows = "text rows"
	boxRows  = "box rows"
	maskRows = "mask rows"
)

func loadDataset(l *loader) error {
	for _, dir := range l.References {
		d, err := dataset.Open(dir)
		if err != nil {
			return err
		}
		d.MoveImages(l.Images)
		for entry := range d.Scan(dataset.Split(l.wantedSplit())) {
			if entry.Err == nil {
				entry.Err = cmp.Or(l.ctx.Err(), chat.CheckTurns(entry.Messages))
			}
			if err := entry.Failure(); err != nil {
				return err
			}
			l.keep(l.exampleItem(entry))
		}
	}
	return nil
}

// exampleItem asks for a row's last reply.
func (l *loader) exampleItem(entry dataset.Entry) *item {
	place, last := fmt.Sprint("row ", entry.Row), len(entry.Messages)-1
	it := &item{
		id: cmp.Or(entry.ID, filepath.Base(entry.File)+" "+place), origin: entry.File + ": " + place, split: string(entry.Split),
		messages: entry.Messages[:last], answers: []string{entry.Messages[last].Text()}, groups: []string{textRows},
	}
	for i, image := range entry.Images {
		shown := picture{name: image.Path, path: true}
		if len(image.Bytes) > 0 {
			shown = picture{name: digest(image.Bytes)}
			l.album.held[shown.name] = heldImage{shown.name, cell{entry.File, place, i}}
		}
		it.pictures = append(it.pictures, shown)
	}
	if label, found := maskLabelOf(entry.Example); found && strings.Contains(it.answers[0], protocol.SegToken) {
		it.groups[0], it.facts, it.isMask = maskRows, label, true
	} else if entry.Kind == dataset.Region || entry.Kind == dataset.Boxes {
		it.groups[0] = boxRows
	}
	it.groups = append(it.groups, nonBlank(string(entry.Kind))...)
	return it
}

// maskLabelOf unites a row's masks, within what its prompt shows.
func maskLabelOf(example dataset.Example) (label maskLabel, found bool) {
	for _, object := range example.Objects {
		if object.Mask == nil {
			continue
		}
		if !found {
			label, found = maskLabel{*object.Mask, mask.Mask{Height: object.Mask.Height, Width: object.Mask.Width}}, true
		}
		label.target = mask.Union(label.target, *object.Mask)
		if object.Ignore != nil {
			label.ignored = mask.Union(label.ignored, *object.Ignore)
		}
	}
	if views := chat.ImageParts(example.Messages); found && len(views) > 0 && views[0].Box != nil {
		label.target = label.target.Clip(views[0].Box.Pixels(image.Rect(0, 0, label.target.Width, label.target.Height)))
	}
	return label, found
}

func gradeExample(it *item, p Prediction) Verdict {
	v := Verdict{Got: strings.TrimSpace(p.Answer)}
	switch wanted := it.answers[0]; {
	case it.isMask:
		return gradeMask(it, p)
	case it.groups[0] == boxRows:
		v.Score, v.Unparsed = gradeBoxes(wanted, p)
	case refuses(wanted):
		v.Score = credit(refuses(v.Got))
	default:
		v.Score = credit(normalizeTextVQA(v.Got) == normalizeTextVQA(wanted))
	}
	return v
}

// gradeBoxes works in shares of the view, which leaves every IoU as it is and needs no image.
func gradeBoxes(wanted string, p Prediction) (score float64, unparsed bool) {
	view := geom.Sized(0, 0, 1, 1)
	truth, _ := protocol.ParseBoxes(wanted, view, view)
	given, understood := protocol.ParseBoxes(p.Answer, *cmp.Or(p.Frame, &view), view)
	if len(truth) == 0 {
		return credit(understood && len(given) == 0), !understood
	}
	return geom.MatchedIoU(truth, given), !understood
}

func refuses(reply string) bool {
	_, isRefusal := protocol.ParseRefusal(reply)
	return isRefusal
}

func datasetParts(verdicts []Verdict) []Part {
	parts, texts := meanOfGroups(verdicts), inGroup(verdicts, textRows)
	var exact, wanted, given, both float64
	for _, v := range texts {
		exact += credit(v.Got == strings.TrimSpace(v.Wanted))
		wanted, given, both = wanted+credit(refuses(v.Wanted)), given+credit(refuses(v.Got)), both+credit(refuses(v.Wanted) && refuses(v.Got))
	}
	if len(texts) > 0 {
		parts = append(parts, Part{"exact text", percent(exact, float64(len(texts))), len(texts)})
	}
	if wanted > 0 {
		parts = append(parts, Part{"refusal precision", percent(both, given), int(given)}, Part{"refusal recall", percent(both, wanted), int(wanted)})
	}
	if masks := inGroup(verdicts, maskRows); len(masks) > 0 {
		parts = append(parts, Part{"mask cIoU", cumulativeIoU(masks), len(masks)})
	}
	return parts
}
