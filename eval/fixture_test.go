package eval

import (
	"bytes"
	"context"
	"encoding/json"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

// enterSets moves to a folder that has a small set of each benchmark, under its name.
func enterSets(t *testing.T) {
	archive := testkit.Must(txtar.ParseFile("testdata/sets.txtar"))
	pickle := string(testkit.Must(os.ReadFile("../dataset/source/testdata/refs/refs(python2-0).p")))
	t.Chdir(t.TempDir())
	testkit.Check(txtar.Write(archive, "."))
	instances := contentOf("refcoco/instances.json")
	for _, refs := range []string{"refcoco/refs(unc).p", "refcoco+/refs(unc).p", "refcocog/refs(umd).p"} {
		put(refs, pickle)
		put(filepath.Dir(refs)+"/instances.json", instances)
	}
	put("reasonseg/val/a.png", blankPhoto(20, 10))
	put("reasonseg/val/b.png", blankPhoto(20, 10))
	testkit.Must(dataset.Save(t.Context(), "dataset", ".", nil, datasetRows()))
}

func datasetRows() []dataset.Example {
	search, region, box := protocol.Search{Question: "Is it hot?", Object: "cup"}, geom.Sized(0, 0, 10, 10), geom.Sized(0, 0, 4, 5)
	row := func(id string, kind dataset.Kind, objects []dataset.Object, turns ...chat.Message) dataset.Example {
		return dataset.Example{ID: id, Kind: kind, Objects: objects, Messages: turns, Images: []dataset.Image{{Bytes: []byte("photo\n")}}}
	}
	cup := []dataset.Object{{Name: "cup", Box: &box, Mask: columns(0, 12), Ignore: columns(0, 2)}}
	return []dataset.Example{
		row("text", dataset.Positive, nil, chat.Ask(1, "How many?"), chat.Reply("Two cups.")),
		row("refusal", dataset.Absent, nil, chat.Ask(1, "Is it hot?"), chat.Reply(protocol.Refusal{Missing: []string{"cup"}}.String())),
		row("boxes", dataset.Boxes, nil, search.AskBoxes(region), protocol.ReplyBoxes(region, box)),
		row("none", dataset.Boxes, nil, search.AskBoxes(region), protocol.ReplyBoxes(region)),
		row("mask", dataset.Outlined, cup, search.AskMask(region, box), chat.Reply(protocol.MaskReply)),
	}
}

// columns returns a mask on a 20x10 image, from one column up to another.
func columns(from, to int) *mask.Mask {
	return new(testkit.Must(mask.FromRuns([]int{10 * from, 10 * (to - from), 10 * (20 - to)}, 10, 20)))
}

func blankPhoto(width, height int) string {
	var data bytes.Buffer
	testkit.Check(png.Encode(&data, image.NewGray(image.Rect(0, 0, width, height))))
	return data.String()
}

// put writes a file, and returns its path.
func put(path, content string) string {
	testkit.Check(os.MkdirAll(filepath.Dir(path), 0o777))
	testkit.Check(os.WriteFile(path, []byte(content), 0o666))
	return path
}

func contentOf(path ...string) string {
	return string(testkit.Must(os.ReadFile(filepath.Join(path...))))
}

// loadSet reads a benchmark from the source, or else from the folder of its name.
func loadSet(t *testing.T, name string, from Source) *Set {
	t.Helper()
	from.References = firstList(from.References, []string{name})
	set, err := testkit.Must(Find(name)).Load(t.Context(), from)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { set.Close() })
	return set
}

func within(references ...string) Source { return Source{References: references} }

// A literalJudge accepts only the reference itself, and says so in a form that every judged benchmark reads.
type literalJudge struct{}

func (literalJudge) Generate(_ context.Context, request infer.Request) (infer.Result, error) {
	var fields struct{ Reference, Response, Guess string }
	_, data, _ := strings.Cut(request.Messages[0].Text(), "\n\n")
	err := json.NewDecoder(strings.NewReader(data)).Decode(&fields)
	if strings.Trim(fields.Reference, "$") == fields.Response+fields.Guess {
		return infer.Result{Answer: `1 [yes] {"score": 1}`}, err
	}
	return infer.Result{Answer: `0 [no] {"score": 0}`}, err
}

func scoreOf(t *testing.T, set *Set, predictions ...Prediction) Result {
	t.Helper()
	result, err := set.Score(t.Context(), predictions, Options{Judge: literalJudge{}})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// scoreFile writes lines as a file of predictions, and scores it.
func scoreFile(t *testing.T, set *Set, name string, lines ...string) Result {
	t.Helper()
	return scoreOf(t, set, testkit.Must(set.ReadPredictions(t.Context(), put(name, strings.Join(lines, "\n"))))...)
}

func idealAnswers(set *Set) (predictions []Prediction) {
	for i := range set.Questions {
		predictions = append(predictions, set.Ideal(i))
	}
	return predictions
}

// expectScores checks the headline, and then each question's score.
func expectScores(t *testing.T, result Result, want ...float64) {
	t.Helper()
	got := []float64{result.Score}
	for _, v := range result.Verdicts {
		got = append(got, v.Score)
	}
	testkit.Near(t, result.Benchmark, got, want, 1e-9)
}

func partOf(result Result, name string) float64 {
	for _, part := range result.Parts {
		if part.Name == name {
			return part.Score
		}
	}
	return -1
}
