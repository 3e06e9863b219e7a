package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// Check reads every row and decodes every image, and returns all the faults that it finds.
// It fails only if ctx ends. Progress goes to log, which may be nil.
func Check(ctx context.Context, d *dataset.Dataset, log io.Writer) (Report, error) {
	c := checker{
		refusals: d.Manifest.Builder == "switch",
		report:   Report{Findings: []Finding{}, Reasons: map[source.Reason]int{}},
		ids:      map[string]Place{},
		overlap:  newOverlap(),
		recounts: map[dataset.Split]*recount{dataset.Train: newRecount(), dataset.Val: newRecount()},
	}
	w := walk[checkedImage]{examine: checkImage, visit: c.visit}
	if err := w.run(ctx, d, log, "Checking rows"); err != nil {
		return Report{}, err
	}
	c.report.Images = len(w.known)
	for _, split := range splits {
		c.record(c.recounts[split].compare(d, split)...)
	}
	return c.report, nil
}

type checker struct {
	refusals bool // whether a row's kind says that it refuses
	report   Report
	ids      map[string]Place
	overlap  overlap
	recounts map[dataset.Split]*recount
}

func (c *checker) visit(entry dataset.Entry, images []*checkedImage) error {
	c.recounts[entry.Split].add(entry)
	row := suspect{Entry: entry, images: images}
	switch {
	case entry.Row == 0:
		row.blame(UnreadableFile, "%v", entry.Err)
		c.record(row.findings...)
		return nil
	case entry.Err != nil:
		row.blame(UnreadableRow, "%s", oneLine(entry.Err))
	default:
		c.checkID(&row)
		row.checkTurns()
		row.checkImages()
		row.checkGeometry()
		row.checkSegTokens()
		if c.refusals {
			row.checkRefusal()
		}
		c.overlap.check(&row)
	}
	c.report.Rows++
	c.report.BadRows += min(len(row.findings), 1)
	c.record(row.findings...)
	return nil
}

func (c *checker) record(findings ...Finding) {
	for _, finding := range findings {
		c.report.Findings = append(c.report.Findings, finding)
		c.report.Reasons[finding.Reason]++
	}
}

func (c *checker) checkID(row *suspect) {
	switch first, repeated := c.ids[row.ID]; {
	case strings.TrimSpace(row.ID) == "":
		row.blame(EmptyID, "the row has no id")
	case repeated:
		row.blame(source.RepeatedID, "it was first used in %s", first)
	default:
		c.ids[row.ID] = row.place()
	}
}

// A suspect is a row that is being checked.
type suspect struct {
	dataset.Entry
	images   []*checkedImage // one for each of its image parts
	findings []Finding
}

func (s *suspect) place() Place { return Place{s.File, s.Row} }

// blame adds a finding, unless it repeats the last: a row's close-ups all show one image.
func (s *suspect) blame(reason source.Reason, format string, args ...any) {
	finding := Finding{Place: s.place(), ID: s.ID, Reason: reason, Detail: fmt.Sprintf(format, args...)}
	if !slices.Contains(s.findings[max(len(s.findings)-1, 0):], finding) {
		s.findings = append(s.findings, finding)
	}
}

// A checkedImage is the outcome of decoding all of an image.
type checkedImage struct {
	name string
	picture.Header
	identity identity
	err      error
}

func checkImage(image dataset.Image) checkedImage {
	checked := checkedImage{name: image.Path}
	if len(image.Bytes) > 0 {
		checked.name = strings.TrimSpace("the embedded image " + image.Path)
	}
	data, err := image.Read()
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		checked.err = unread.Err // without the path, which is its name
	} else {
		checked.Header, checked.err = picture.Check(data)
	}
	checked.identity = identify(image.Path, data)
	return checked
}

func (s *suspect) checkImages() {
	for _, image := range s.images {
		switch {
		case errors.Is(image.err, fs.ErrNotExist):
			s.blame(source.MissingImage, "%s", image.name)
		case errors.Is(image.err, picture.ErrTooLarge):
			s.blame(ImageTooLarge, "%s: %v", image.name, image.err)
		case image.err != nil:
			s.blame(source.UnreadableImage, "%s: %v", image.name, image.err)
		}
	}
}
