package cofft

import (
	"encoding/json"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
)

func TestTheWindowSearchAgreesWithAMeanOfPixels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Cells and windows lie on whole pixels, so the grid may overhang the image.
		few := rapid.IntRange(1, 6)
		cols, rows, tenth := few.Draw(t, "cols"), few.Draw(t, "rows"), image.Pt(few.Draw(t, "width"), few.Draw(t, "height"))
		bounds := image.Rectangle{Max: tenth.Mul(10)}
		cell := image.Pt((bounds.Dx()+cols-1)/cols, (bounds.Dy()+rows-1)/rows)
		covered := image.Rect(0, 0, cell.X*cols, cell.Y*rows)
		covered = covered.Sub(covered.Max.Sub(bounds.Max).Div(2))
		cells := Grid{Rows: rows, Cols: cols, Box: geom.Of(covered)}
		anyMap := rapid.SliceOfN(rapid.SampledFrom(Map{0, 0.1, 0.25, 0.7, 1}), rows*cols, rows*cols)
		gate := Defaults().weigh(cells, geom.Of(bounds), anyMap.Draw(t, "question"), anyMap.Draw(t, "chain"), anyMap.Draw(t, "sample"))

		mean := func(window image.Rectangle) (total float64) {
			for y := window.Min.Y; y < window.Max.Y; y++ {
				for x := window.Min.X; x < window.Max.X; x++ {
					total += gate.Map[(y-covered.Min.Y)/cell.Y*cols+(x-covered.Min.X)/cell.X]
				}
			}
			return total / float64(window.Dx()*window.Dy())
		}
		best, want := -1.0, image.Rectangle{}
		for side := 9; side >= 4; side-- {
			for row := range 11 - side {
				for col := range 11 - side {
					window := image.Rectangle{Max: tenth.Mul(side)}.Add(image.Pt(col*tenth.X, row*tenth.Y))
					if got := mean(window); got > best+1e-9 {
						best, want = got, window
					}
				}
			}
		}
		if got := gate.Window.Pixels(bounds); got != want || math.Abs(gate.Best-best) > 1e-9 || math.Abs(gate.Mean-mean(bounds)) > 1e-9 {
			t.Fatalf("got %v with %v over %v, want %v with %v over %v", got, gate.Best, gate.Mean, want, best, mean(bounds))
		}
	})
}

func TestLayersAreTheUnionOfTheirRanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var items []string
		var want []int
		for range rapid.IntRange(1, 4).Draw(t, "ranges") {
			first, more := rapid.IntRange(0, 20).Draw(t, "first"), rapid.IntRange(0, 5).Draw(t, "more")
			items = append(items, strings.TrimSuffix(fmt.Sprintf("%d-%d", first, first+more), fmt.Sprintf("-%d", first)))
			for i := range more + 1 {
				want = append(want, first+i)
			}
		}
		want = slices.Compact(slices.Sorted(slices.Values(want)))
		depth := rapid.IntRange(1, 40).Draw(t, "depth")
		if slices.Max(want) >= depth {
			want = nil
		}
		if got, err := Layers(strings.Join(items, ",")).Of(depth); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Fatalf("%v: got %v and %v, want %v", items, got, err, want)
		}
	})
}

var anyReply = rapid.Custom(func(t *rapid.T) reply {
	piece := rapid.SampledFrom([]string{"a", "b/c/d", "e\n/f\n/g\n", "\n", " ", "\xff", "Answer:", marker})
	return reply{
		text:      strings.Join(rapid.SliceOfN(piece, 0, 40).Draw(t, "pieces"), "|"),
		attention: rapid.SampledFrom([]Map{even, make(Map, 100), patch(0, 0), patch(6, 3)}).Draw(t, "attention"),
	}
})

// The fake fails a run that asks for more than the task or the context allows.
func TestNothingThatAModelWritesTakesARunBeyondItsTask(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o, few := Defaults(), rapid.IntRange(1, 4)
		o.Samples, o.Foresight, o.MaxSteps, o.StepTokens = few.Draw(t, "samples"), few.Draw(t, "foresight"), few.Draw(t, "steps"), few.Draw(t, "tokens")
		o.Lambda, o.Crop = rapid.SampledFrom(Map{0, 0.3, 1}).Draw(t, "lambda"), rapid.Bool().Draw(t, "crop")
		o.Normalization = rapid.SampledFrom([]Normalization{Softmax, Sum}).Draw(t, "normalization")
		model := &fake{
			script: rapid.SliceOfN(rapid.SliceOfN(anyReply, 1, 3), 1, 5).Draw(t, "script"),
			room:   answerReserve + rapid.IntRange(1, 40).Draw(t, "room"),
		}
		request := infer.Ask(question, photo)
		request.MaxTokens = rapid.IntRange(1, 300).Draw(t, "answer tokens")
		result, err := model.answerTo(request, func(options *Options) { *options = o })
		if err != nil {
			t.Fatal(err)
		}
		if len(result.Steps) > o.MaxSteps || len(result.LogProbs) != len(result.TokenIDs) || result.Steps[len(result.Steps)-1].Focus != grid.Box {
			t.Fatalf("got %+v", result)
		}
		if _, err := json.Marshal(result); err != nil { // as on a NaN
			t.Fatal(err)
		}
	})
}
