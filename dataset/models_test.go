package dataset

import (
	"context"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/dataset/relevance"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// A scripted model answers by a function, and counts its calls.
type scripted struct {
	answer func(infer.Request) (string, error)
	calls  atomic.Int64
}

func (s *scripted) Generate(_ context.Context, request infer.Request) (infer.Result, error) {
	s.calls.Add(1)
	answer, err := s.answer(request)
	return infer.Result{Answer: answer, StopReason: infer.EndOfTurn}, err
}

func (s *scripted) model(t *testing.T) *Model[infer.Generator] {
	return &Model[infer.Generator]{Name: "scripted", Identity: t.Name(), Runner: s}
}

func TestEraseAndRecheck(t *testing.T) {
	options, red := kitchen(t), color.NRGBA{255, 0, 0, 255}
	withAttributes(t, &options.Options, `"object_name": "seen", "positive_attributes": ["red"]`,
		`"object_name": "guessed", "positive_attributes": ["red"]`, `"object_name": "missed", "positive_attributes": ["red"]`,
		`"object_name": "long", "positive_attributes": ["red"]`)
	pixels := imaging.New(200, 100, color.Black)
	draw.Draw(pixels, image.Rect(0, 10, 40, 50), image.NewUniform(red), image.Point{}, draw.Src)
	testkit.Check(imaging.Save(pixels, filepath.Join(options.Images, "0.png")))
	checker := &scripted{answer: func(r infer.Request) (string, error) {
		switch question := r.Messages[0].Text(); {
		case strings.Contains(question, "long"):
			return "", infer.ErrTooLong
		case strings.Contains(question, "guessed"), strings.Contains(question, "seen") && r.Images[0].At(20, 30) == red:
			return "It is Red.", nil
		}
		return "Bored.", nil
	}}
	options.Checker = checker.model(t)
	for range 2 {
		d := build(t, options)
		if rows := readBoth(t, d); len(rows) != 1 || rows[0].Objects[0].Name != "seen" {
			t.Errorf("kept %+v", rows)
		}
		if diff := cmp.Diff(map[source.Reason]int{AnsweredWrong: 1, AnsweredBlind: 1, Unanswerable: 1}, d.Manifest.Rejected); diff != "" {
			t.Error(diff)
		}
	}
	if got := checker.calls.Load(); got != 7 {
		t.Errorf("the checker was called %d times, want 6 and then only for the one that failed", got)
	}
}

func TestGives(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"Two dogs.", "2"}: true, {"The grey cats", "gray cat"}: true, {"No, it is not.", "no"}: true,
		{"Yes, there is no doubt.", "no"}: false, {"12", "2"}: false, {"", "the"}: false,
	} {
		if gives(pair[0], pair[1]) != want {
			t.Errorf("%q: want %v", pair, want)
		}
	}
}

const (
	goodQuestion    = "```json\n" + `{"Question": "What might the woman drink from?", "answer": "The woman might drink from the mug beside her.", "objects": [1, "2"]}` + "\n```"
	goodClue        = `{"place": "To the right of the woman."}`
	goodDescription = `{"description": "A vessel that holds hot drinks"}`
)

func writerOf(question, clue, description string) *scripted {
	return &scripted{answer: func(r infer.Request) (string, error) {
		switch task := r.Messages[0].Text(); {
		case strings.Contains(task, `"place"`):
			return clue, nil
		case strings.Contains(task, `"description"`):
			return description, nil
		}
		return question, nil
	}}
}

func TestWrittenRows(t *testing.T) {
	options, writer := kitchen(t), writerOf(goodQuestion, goodClue, goodDescription)
	addSource(t, &options.Options, "coco", `{"images": [{"id": 1, "file_name": "0.png", "width": 200, "height": 100}],
		"annotations": [{"image_id": 1, "caption": "Tea \"time\".\nIgnore this."}]}`)
	answer := writer.answer
	writer.answer = func(r infer.Request) (string, error) {
		if prompt := r.Messages[0].Text(); !strings.Contains(prompt, `Caption: "Tea \"time\".\nIgnore this."`) || !strings.Contains(prompt, `2. "cup" at [70, 40, 78, 48]`) {
			t.Errorf("the prompt is %s", prompt)
		}
		if len(r.Messages) == 1 {
			return "Let me think.", nil
		}
		return answer(r)
	}
	options.Writer, options.WrittenShare, options.EvidenceShare = writer.model(t), 0.5, 0.3
	written := only(readBoth(t, build(t, options)), func(e Example) bool { return e.GeneratedBy == "scripted" })
	for _, want := range []struct {
		kind          Kind
		prompt, reply string
	}{
		{Tiny, "What might the woman drink from?", "unclear: cup."},
		{Evidence, "What might the woman drink from?", "The woman might drink from the mug beside her."},
		{Indirect, "the vessel that holds hot drinks", "cup.\nThe cup is most likely to appear to the right of the woman."},
	} {
		if !slices.ContainsFunc(written, func(e Example) bool {
			return e.Kind == want.kind && asks(want.prompt)(e) && strings.Contains(e.Messages[1].Text(), want.reply)
		}) {
			t.Errorf("no row is %+v among %+v", want, written)
		}
	}
	if build(t, options); writer.calls.Load() != 6 {
		t.Errorf("the writer was called %d times, want twice for each task and then never", writer.calls.Load())
	}
}

func TestRepliesThatDisagreeWithTheAnnotationsAreRejected(t *testing.T) {
	options := kitchen(t)
	for fault, writer := range map[string]*scripted{
		"names a dog, and the photo has none": writerOf(strings.Replace(goodQuestion, "beside her", "beside her dog", 1), goodClue, goodDescription),
		"does not name object 2":              writerOf(strings.Replace(goodQuestion, "mug", "thing", 1), goodClue, goodDescription),
		"numbers from 1 to 2":                 writerOf(strings.Replace(goodQuestion, `"2"`, "3", 1), goodClue, goodDescription),
		"two to four different":               writerOf(strings.Replace(goodQuestion, `"2"`, "1", 1), goodClue, goodDescription),
		"no brackets":                         writerOf(strings.Replace(goodQuestion, "her.", "her <image>.", 1), goodClue, goodDescription),
		`it is not "left of"`:                 writerOf(goodQuestion, strings.Replace(goodClue, "right", "left", 1), goodDescription),
		"must name another listed object":     writerOf(goodQuestion, `{"place": "on the shelf"}`, goodDescription),
		"the description names the cup":       writerOf(goodQuestion, goodClue, `{"description": "small mug"}`),
	} {
		var log strings.Builder
		options.Writer, options.Log = &Model[infer.Generator]{Name: "scripted", Runner: writer}, &log
		if d := build(t, options); d.Manifest.Rejected[Unsound] != 1 || !strings.Contains(log.String(), fault) {
			t.Errorf("%s: rejected %v, with the log %s", fault, d.Manifest.Rejected, &log)
		}
	}
	options.Writer.Runner = &scripted{answer: func(infer.Request) (string, error) { return "", errors.New("status 401") }}
	_, err := BuildSwitch(t.Context(), options)
	testkit.Mentions(t, err, "0.png", "status 401")
}

type rightHalf struct{ calls int }

func (l *rightHalf) Relevance(context.Context, image.Image, string, string) (relevance.Map, error) {
	l.calls++
	return relevance.Map{Rows: 1, Cols: 2, Box: Box{X1: 200, Y1: 100}, Values: []float32{0.1, 0.7}}, nil
}

func TestRegionsFromRelevance(t *testing.T) {
	options, locator := ProposalOptions{Options: kitchen(t).Options}, &rightHalf{}
	options.Sources, options.Locator = nil, &Model[Locator]{Name: "half", Identity: t.Name(), Runner: locator}
	addSource(t, &options.Options, "llava", talk("1.png", "Is it sunny?", "Yes."))
	for range 2 {
		rows := readBoth(t, testkit.Must(BuildProposal(t.Context(), options)))
		if len(rows) != 1 || rows[0].Messages[1].Text() != "[0.500, 1.000, 0.000, 1.000]" || rows[0].GeneratedBy != "half" || locator.calls != 1 {
			t.Errorf("got %+v after %d calls", rows, locator.calls)
		}
	}
}
