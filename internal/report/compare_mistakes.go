package report

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/eval/compare"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// slipSide is the longer side of a wrong answer's picture as it is stored.
const slipSide = 380

// A review is a sample of one run's wrong answers.
type review struct {
	Name  string
	Total int
	Slips []*slip
	Open  bool
}

// A slip is what the template shows of a wrong answer.
type slip struct {
	compare.Mistake
	Question string
	Figure   *figure
	Link     string // to its evidence

	file string // the name that the evidence gets
}

// ReadAs returns what the scorer took the answer for, unless that is plain to see.
func (s *slip) ReadAs() string {
	if strings.EqualFold(strings.Trim(s.Prediction.Answer, " \n."), s.Verdict.Got) {
		return ""
	}
	return s.Verdict.Got
}

// A scene is an image that some slips show.
type scene struct {
	source eval.Image
	slips  []*slip

	stored        *figure
	fault, failed error // in reading it, and in saving evidence
}

// review samples each run's wrong answers, draws them, and saves their evidence in a folder.
func (p ComparisonPage) review(ctx context.Context, part *benchmarkPart, folder string) error {
	if p.Examples == 0 {
		return nil
	}
	var slips []*slip
	for i, e := range part.Entries {
		mistakes, total, err := part.Mistakes(ctx, e, p.Examples)
		if err != nil {
			return err
		}
		// The first run is the reference, so the second's are of more interest.
		r := review{Name: e.Name, Total: total, Open: part.number == 1 && i == min(1, len(part.Entries)-1)}
		for _, m := range mistakes {
			r.Slips = append(r.Slips, &slip{Mistake: m, file: fmt.Sprintf(evidenceName, part.number, i+1, m.Place+1)})
		}
		if total > 0 {
			part.Reviews, slips = append(part.Reviews, r), append(slips, r.Slips...)
		}
	}
	if slips == nil {
		return nil
	}
	set, err := part.Load(ctx, p.Images)
	if err != nil {
		p.warn(part, "Wrong answers of %s have no pictures or evidence, since its questions cannot be read: %v.", err)
		return ctx.Err()
	}
	defer set.Close()
	return p.draw(ctx, part, set, scenesOf(set, slips), folder)
}

// scenesOf gives the slips their questions, and groups them by first image.
func scenesOf(set *eval.Set, slips []*slip) (scenes []*scene) {
	known := map[string]*scene{}
	for _, s := range slips {
		q := set.Questions[s.Place]
		if s.Question = strings.TrimSpace(q.Messages[len(q.Messages)-1].Text()); len(q.Images) == 0 {
			continue
		}
		key := q.Images[0].Key
		if known[key] == nil {
			known[key] = &scene{source: q.Images[0]}
			scenes = append(scenes, known[key])
		}
		known[key].slips = append(known[key].slips, s)
	}
	return scenes
}

func (p ComparisonPage) draw(ctx context.Context, part *benchmarkPart, set *eval.Set, scenes []*scene, folder string) error {
	err := progress.ForEach(ctx, p.Log, "Drawing "+part.Title, scenes, func(i int, sc *scene) {
		var img image.Image
		if img, sc.fault = decodeImage(sc.source); sc.fault != nil {
			return
		}
		sc.stored = storedPhoto(img, fmt.Sprintf("photo-%d-%d", part.number, i+1), slipSide)
		for _, s := range sc.slips {
			s.Figure = sc.stored.share(sc.stored.View, "The question’s picture")
			if set.Segments {
				s.Figure.addMask(s.Prediction.Mask)
				s.Figure.Wanted = s.Figure.appendOutline(nil, set.Ideal(s.Place).Mask)
			}
			if s.FAST != nil || s.CoFFT != nil {
				s.Link = "./" + url.PathEscape(filepath.Base(p.evidenceFolder())) + "/" + s.file
				sc.failed = cmp.Or(sc.failed, s.saveEvidence(img, folder))
			}
		}
	})
	var fault error
	for _, sc := range scenes {
		if fault, err = cmp.Or(fault, sc.fault), cmp.Or(err, sc.failed); sc.stored != nil {
			part.Photos = append(part.Photos, sc.stored)
		}
	}
	if fault != nil {
		p.warn(part, "Wrong answers of %s have no pictures or evidence where the image cannot be read: %v.", fault)
	}
	return err
}

func decodeImage(source eval.Image) (image.Image, error) {
	file, err := source.Read()
	if err != nil {
		return nil, err
	}
	return picture.Decode(file)
}

func (s *slip) saveEvidence(img image.Image, folder string) (err error) {
	var html bytes.Buffer
	if s.FAST != nil {
		err = writeFAST(&html, img, s.Question, *s.FAST)
	} else {
		err = writeCoFFT(&html, img, s.Question, *s.CoFFT)
	}
	return errors.Join(err, os.WriteFile(filepath.Join(folder, s.file), html.Bytes(), 0o666))
}

// warn says on the page and in the log why a part lacks pictures. The format takes its title and the cause.
func (p ComparisonPage) warn(part *benchmarkPart, format string, cause error) {
	if part.Fault = fmt.Sprintf(format, part.Title, cause); p.Log != nil {
		fmt.Fprintln(p.Log, part.Fault)
	}
}
