package inspect

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestASpreadEqualsThatOfTheSortedValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.IntRange(0, 30), 1, 60).Draw(t, "values")
		var s Spread
		for _, value := range values {
			s.add(value)
		}
		s.settle()
		slices.Sort(values)
		at := func(tenths int) int { return values[max(int(math.Ceil(float64(tenths*len(values))/10)), 1)-1] }
		if got, want := []int{s.Min, s.P10, s.Median, s.P90, s.Max}, []int{at(0), at(1), at(5), at(9), at(10)}; !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestSummarize(t *testing.T) {
	cat := func(side float64) dataset.Object {
		return dataset.Object{Name: "猫", Box: &dataset.Box{X1: side, Y1: 5}}
	}
	const loud = "\x1b[2J\u009b"
	d := saved(t, []dataset.Example{
		row("1", "a.png", answering(dataset.Tiny, "Ça va.", cat(38), cat(40), dataset.Object{Name: loud}), closeUp(dataset.Box{}, nil)),
		row("2", "a.png", answering(dataset.Segment, "It is [SEG].", dataset.Object{Name: "dot", Mask: maskOn(200, 100)})),
		row("3", "gone.png", answering(dataset.Tiny, "No.", cat(1)), func(e *dataset.Example) { e.Source, e.GeneratedBy = "coco", "gpt" }),
		{ID: "4", Messages: []chat.Message{chat.Ask(0, "Hi"), chat.Reply("Hi"), chat.Ask(0, "Bye"), chat.Reply("Bye")}},
	}, []dataset.Example{row("5", "b.png")})
	d.Manifest.EncoderSize, d.Manifest.Rejected = 100, map[source.Reason]int{source.BadBox: 1200}
	stats := testkit.Must(Summarize(t.Context(), d, nil))

	want := &SplitStats{
		Rows: 4, Images: 2, UnreadableImages: 1, RowsPerImage: 1.5, GeneratedRows: 1, TinyObjects: 2, TinyShare: 2.0 / 3,
		Kinds: map[string]int{"tiny": 2, "segment": 1}, Sources: map[string]int{"coco": 1}, GeneratedBy: map[string]int{"gpt": 1},
		Present: map[string]int{"猫": 2, "dot": 1}, Absent: map[string]int{loud: 1},
		ImageWidth: Spread{Count: 1, Mean: 200}, ImageHeight: Spread{Count: 1, Mean: 100}, ObjectSide: Spread{Count: 3, Mean: 40.0 / 3},
		PromptWords: Spread{Count: 5, Mean: 2.2}, PromptCharacters: Spread{Count: 5, Mean: 7.6},
		AnswerWords: Spread{Count: 5, Mean: 1.6}, AnswerCharacters: Spread{Count: 5, Mean: 5.2}, Turns: Spread{Count: 4, Mean: 2.5},
	}
	if diff := cmp.Diff(want, stats.Splits[dataset.Train], cmpopts.IgnoreUnexported(SplitStats{}, Spread{}),
		cmpopts.IgnoreFields(Spread{}, "Min", "P10", "Median", "P90", "Max")); diff != "" {
		t.Errorf("train (-want +got):\n%s", diff)
	}

	var text, asJSON strings.Builder
	testkit.Check(stats.Print(&text))
	for _, line := range []string{
		"\nRows                           4             1\n",
		"\n  猫                           2  50.0%      0  0.0%\n",
		"\n  \\u001b[2J\\u009b              1  25.0%      0  0.0%\n",
		"\n  bad box  1,200\n",
	} {
		if !strings.Contains(text.String(), line) {
			t.Errorf("no %q in:\n%s", line, &text)
		}
	}
	var again Stats
	testkit.Check(PrintJSON(&asJSON, stats))
	testkit.Check(json.Unmarshal([]byte(asJSON.String()), &again))
	finding := Finding{ID: loud, Detail: loud}.String()
	if again.Splits[dataset.Train].Absent[loud] != 1 || strings.ContainsAny(asJSON.String()+finding, "\x1b\u009b") {
		t.Errorf("got %q and %q", &asJSON, finding)
	}
}
