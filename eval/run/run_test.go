package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"os"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// enterSet moves to a folder with four questions, from 1. The odd ones are on 1.png, and the even ones on 0.png.
func enterSet(t *testing.T) {
	t.Chdir(t.TempDir())
	var questions []byte
	for id := 1; id <= 4; id++ {
		drawImage(id % 2)
		questions = fmt.Appendf(questions, `{"question_id": %d, "image": "%d.png", "text": "Which?\n(A) x\n(B) y", "label": "A"}`+"\n", id, id%2)
	}
	testkit.Check(os.WriteFile("questions.jsonl", questions, 0o666))
}

func drawImage(number int) {
	var data bytes.Buffer
	testkit.Check(png.Encode(&data, image.NewGray(image.Rect(0, 0, 8+number, 8))))
	testkit.Check(os.WriteFile(fmt.Sprint(number, ".png"), data.Bytes(), 0o666))
}

func open(t *testing.T, options Options) (*Run, error) {
	set := testkit.Must(testkit.Must(eval.Find("vstar")).Load(t.Context(), eval.Source{References: []string{"questions.jsonl"}}))
	options.Out = "run"
	return Open(t.Context(), set, options)
}

// answer does a shard with a method that is right unless it has a fault for the question, and returns the ids that it was asked.
func answer(t *testing.T, options Options, faults map[string]error) (asked []string, outcome Outcome, err error) {
	r := testkit.Must(open(t, options))
	defer r.Close()
	err = r.Answer(t.Context(), eval.Record{}, func(_ context.Context, q eval.Question, _ []image.Image) (eval.Prediction, error) {
		asked = append(asked, q.ID)
		return eval.Prediction{Answer: "A 猫", Seconds: 0.25}, faults[q.ID]
	}, 1)
	if err == nil {
		outcome, err = r.Finish(t.Context(), eval.Options{})
	}
	return asked, outcome, err
}

func expect(t *testing.T, options Options, score float64, ids ...string) *eval.Result {
	t.Helper()
	asked, outcome, err := answer(t, options, nil)
	if err != nil || !slices.Equal(asked, ids) || outcome.Result == nil || outcome.Result.Score != score || outcome.Result.Repeated != nil {
		t.Fatalf("asked %q and got %v (%v), want %q and %v", asked, outcome.Result, err, ids, score)
	}
	return outcome.Result
}

func TestShardsKeepAnImagesQuestionsAndTheLastOneScores(t *testing.T) {
	enterSet(t)
	if asked, outcome, err := answer(t, Options{Shard: 1, Shards: 2}, nil); !slices.Equal(asked, []string{"2", "4"}) || outcome != (Outcome{Unanswered: 2}) {
		t.Errorf("asked %q and got %+v (%v)", asked, outcome, err)
	}
	expect(t, Options{Shards: 2}, 100, "1", "3")
	expect(t, Options{}, 100)
}

func TestALineTornAnywhereIsAskedAgain(t *testing.T) {
	enterSet(t)
	expect(t, Options{}, 100, "1", "3", "2", "4")
	whole := testkit.Must(os.ReadFile("run/predictions.jsonl"))
	for end := bytes.LastIndexByte(whole, '{'); end < len(whole)-1; end++ {
		testkit.Check(os.WriteFile("run/predictions.jsonl", whole[:end], 0o666))
		expect(t, Options{Shard: 1, Shards: 2}, 100, "4") // which may not mend another's file
		testkit.Check(os.Remove("run/predictions-1-of-2.jsonl"))
	}
	expect(t, Options{}, 100, "4")
	if mended := testkit.Must(os.ReadFile("run/predictions.jsonl")); !bytes.Equal(mended, whole) {
		t.Errorf("got %s, want %s", mended, whole)
	}
}

func TestALongPromptIsWrongAndAnyOtherFaultStopsTheRun(t *testing.T) {
	enterSet(t)
	_, _, err := answer(t, Options{}, map[string]error{"1": infer.ErrTooLong, "4": errors.New("no memory")})
	testkit.Mentions(t, err, "questions.jsonl: record 4: no memory")
	if result := expect(t, Options{}, 75, "4"); !slices.Equal(result.Failed, []string{"1"}) {
		t.Errorf("failed: %q", result.Failed)
	}
}

func TestOnlyOneCallerHasAShard(t *testing.T) {
	enterSet(t)
	defer testkit.Must(open(t, Options{})).Close()
	_, err := open(t, Options{})
	testkit.Mentions(t, err, "another process is answering")
}

func TestSkippedQuestionsAreAskedAgainInAnyShards(t *testing.T) {
	enterSet(t)
	testkit.Check(os.Remove("1.png"))
	_, _, err := answer(t, Options{SkipInvalid: true, Shards: 2}, nil)
	testkit.Check(err)
	expect(t, Options{SkipInvalid: true, Shard: 1, Shards: 2}, 50, "2", "4")
	drawImage(1)
	expect(t, Options{}, 100, "1", "3")
}

func TestOnlyRankedAnswersAreOfficialWhereTheToolRanks(t *testing.T) {
	enterSet(t)
	if generated, ranked := expect(t, Options{}, 100, "1", "3", "2", "4"), expect(t, Options{Ranked: true}, 100); generated.Official || !ranked.Official {
		t.Errorf("got %v and %v", generated, ranked)
	}
}
