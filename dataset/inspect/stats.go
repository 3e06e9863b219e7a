package inspect

import (
	"context"
	"io"
	"maps"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// Stats is the outcome of [Summarize].
type Stats struct {
	Builder     string                        `json:"builder"`
	EncoderSize int                           `json:"encoder_size"`
	Splits      map[dataset.Split]*SplitStats `json:"splits"`
	Rejected    map[source.Reason]int         `json:"rejected"`
}

// SplitStats describes the rows of one split. Its maps count rows.
type SplitStats struct {
	Rows             int     `json:"rows"`
	Images           int     `json:"images"`
	UnreadableImages int     `json:"unreadable_images"` // neither they nor their objects have sizes
	RowsPerImage     float64 `json:"rows_per_image"`    // of the rows that show one
	GeneratedRows    int     `json:"generated_rows"`

	Kinds       map[string]int `json:"kinds"`
	Sources     map[string]int `json:"sources"`
	GeneratedBy map[string]int `json:"generated_by"`
	Present     map[string]int `json:"present_classes"`
	Absent      map[string]int `json:"absent_classes"`

	ImageWidth  Spread `json:"image_width"`
	ImageHeight Spread `json:"image_height"`
	// ObjectSide is the long side at the encoder's size. An object counts once for each row about it.
	ObjectSide  Spread  `json:"object_side"`
	TinyObjects int     `json:"tiny_objects"`
	TinyShare   float64 `json:"tiny_share"`

	PromptWords      Spread `json:"prompt_words"` // in each of the user's turns
	PromptCharacters Spread `json:"prompt_characters"`
	AnswerWords      Spread `json:"answer_words"`
	AnswerCharacters Spread `json:"answer_characters"`
	Turns            Spread `json:"turns"`

	illustrated int // rows that show an image
	seen        map[*measuredImage]bool
}

// Summarize measures a dataset. Of its images it reads only the headers. Progress goes to log, which may be nil.
func Summarize(ctx context.Context, d *dataset.Dataset, log io.Writer) (Stats, error) {
	stats := Stats{
		Builder: d.Manifest.Builder, EncoderSize: d.Manifest.EncoderSize,
		Splits: map[dataset.Split]*SplitStats{}, Rejected: map[source.Reason]int{},
	}
	maps.Copy(stats.Rejected, d.Manifest.Rejected)
	for _, split := range splits {
		stats.Splits[split] = &SplitStats{
			Kinds: map[string]int{}, Sources: map[string]int{}, GeneratedBy: map[string]int{},
			Present: map[string]int{}, Absent: map[string]int{}, seen: map[*measuredImage]bool{},
		}
	}
	w := walk[measuredImage]{examine: measureImage, visit: func(entry dataset.Entry, images []*measuredImage) error {
		stats.Splits[entry.Split].add(entry.Example, images, d.Manifest)
		return requireReadable(entry)
	}}
	if err := w.run(ctx, d, log, "Reading rows"); err != nil {
		return Stats{}, err
	}
	for _, s := range stats.Splits {
		s.settle()
	}
	return stats, nil
}

type measuredImage struct {
	picture.Header
	err error
}

func measureImage(image dataset.Image) (m measuredImage) {
	if len(image.Bytes) > 0 {
		m.Header, m.err = picture.Measure(image.Bytes)
	} else {
		m.Header, m.err = picture.MeasureFile(image.Path)
	}
	return m
}

func (s *SplitStats) add(row dataset.Example, images []*measuredImage, manifest dataset.Manifest) {
	s.Rows++
	countName(s.Kinds, string(row.Kind))
	countName(s.Sources, row.Source)
	countName(s.GeneratedBy, row.GeneratedBy)
	s.addImages(images)
	s.addClasses(row.Objects)
	s.addTurns(row.Messages)
	if len(images) > 0 && images[0].err == nil {
		s.addSizes(row.Objects, boundsOf(images[0].Header), manifest)
	}
}

func countName(tally map[string]int, name string) {
	if name != "" {
		tally[name]++
	}
}

func (s *SplitStats) addImages(images []*measuredImage) {
	s.illustrated += min(len(images), 1)
	for _, image := range images {
		switch {
		case s.seen[image]:
		case image.err != nil:
			s.UnreadableImages++
		default:
			s.ImageWidth.add(image.Width)
			s.ImageHeight.add(image.Height)
		}
		s.seen[image] = true
	}
}

func (s *SplitStats) addClasses(objects []dataset.Object) {
	present := map[string]bool{}
	for _, object := range objects {
		present[object.Name] = present[object.Name] || object.Box != nil || object.Mask != nil
	}
	for name, isPresent := range present {
		if isPresent {
			countName(s.Present, name)
		} else {
			countName(s.Absent, name)
		}
	}
}

func (s *SplitStats) addSizes(objects []dataset.Object, whole dataset.Box, manifest dataset.Manifest) {
	for _, object := range objects {
		if box := object.Bounds(); box != nil {
			side, tiny := manifest.Measure(*box, whole)
			if s.ObjectSide.add(int(math.Round(side))); tiny {
				s.TinyObjects++
			}
		}
	}
}

func (s *SplitStats) addTurns(messages []chat.Message) {
	s.Turns.add(len(messages))
	for _, message := range messages {
		text := message.Text()
		switch words, characters := len(strings.Fields(text)), utf8.RuneCountInString(text); message.Role {
		case chat.User:
			s.PromptWords.add(words)
			s.PromptCharacters.add(characters)
		case chat.Assistant:
			s.AnswerWords.add(words)
			s.AnswerCharacters.add(characters)
		}
	}
}

func (s *SplitStats) settle() {
	s.Images, s.seen = len(s.seen), nil
	s.RowsPerImage, s.TinyShare = ratio(s.illustrated, s.Images), ratio(s.TinyObjects, s.ObjectSide.Count)
	for _, rows := range s.GeneratedBy {
		s.GeneratedRows += rows
	}
	for _, spread := range s.spreads() {
		spread.settle()
	}
}

type labelledSpread struct {
	label string
	*Spread
}

func (s *SplitStats) spreads() []labelledSpread {
	return []labelledSpread{
		{"Image width", &s.ImageWidth}, {"Image height", &s.ImageHeight}, {"Object's long side", &s.ObjectSide},
		{"Prompt words", &s.PromptWords}, {"Prompt characters", &s.PromptCharacters},
		{"Answer words", &s.AnswerWords}, {"Answer characters", &s.AnswerCharacters}, {"Turns", &s.Turns},
	}
}
