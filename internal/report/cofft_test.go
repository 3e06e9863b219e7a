package report

import (
	"bytes"
	"encoding/base64"
	"errors"
	"html"
	"image"
	"image/png"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

var (
	blank     = white(image.Rect(0, 0, 400, 200))
	wholeView = geom.Of(blank.Rect)
)

// zoomingResult crops after its first step, and returns after its second. Every text in it is the given one.
func zoomingResult(text string) cofft.Result {
	weights := cofft.Map{0, 0.1, 0.2, 0.3, 0.4, 0}
	step := func(view, focus geom.Box, gate *cofft.Gate) cofft.Step {
		return cofft.Step{View: view, Focus: focus, Gate: gate, Text: text, Chosen: 1, Seconds: 0.5, Candidates: []cofft.Candidate{
			{Text: text, Map: weights},
			{Text: "\n" + text + "\nthen " + text, Temperature: 0.7, EAtt: 0.625, EProb: -0.25, Score: 0.55, Map: weights},
		}}
	}
	return cofft.Result{
		Result:          infer.Result{Answer: text, StopReason: cofft.Complete, Timings: infer.Timings{Prefill: 0.25, Decode: 1.6}},
		GeneratedTokens: 321, FLOPs: 1.35e13, Seconds: 1.85,
		Grid: cofft.Grid{Rows: 2, Cols: 3, Box: wholeView.Grow(0, 8)}, QuestionMap: weights,
		Steps: []cofft.Step{
			step(wholeView, region, &cofft.Gate{Window: region, Best: 0.3, Mean: 0.1, Margin: 0.05, Map: weights}),
			step(region, wholeView, &cofft.Gate{Window: region, Best: 0.12, Mean: 0.1, Margin: 0.07, Map: weights}),
			step(wholeView, wholeView, nil),
		},
	}
}

func writtenCoFFT(img image.Image, question string, result cofft.Result) string {
	var page strings.Builder
	testkit.Check(writeCoFFT(&page, img, question, result))
	return page.String()
}

func heatMapsIn(page string) (maps []*image.Paletted) {
	for _, match := range regexp.MustCompile(`href="data:image/png;base64,([^"]*)"`).FindAllStringSubmatch(page, -1) {
		file := testkit.Must(base64.StdEncoding.DecodeString(html.UnescapeString(match[1])))
		maps = append(maps, testkit.Must(png.Decode(bytes.NewReader(file))).(*image.Paletted))
	}
	return maps
}

func TestEachKindOfChain(t *testing.T) {
	unread := cofft.Result{Result: infer.Result{StopReason: cofft.Converged}, Prompted: true}
	unread.Steps = []cofft.Step{{View: wholeView, Candidates: []cofft.Candidate{{}}}}
	zeros := zoomingResult("ball")
	zeros.Steps[0].Gate = &cofft.Gate{Window: region, Map: make(cofft.Map, 6)}
	stored := cofft.Result{Steps: []cofft.Step{{View: wholeView, Candidates: []cofft.Candidate{{EAtt: 0.25}}}}}
	for name, test := range map[string]struct {
		result  cofft.Result
		maps    int
		phrases []string
	}{
		"crops": {zoomingResult("ball"), 9, []string{
			"3 steps", "marked complete", "321 tokens", "13.5 TFLOPs", "prompt <b>250 ms", "steps <b>1.50 s", "in all <b>1.85 s",
			`class="heat" x="0" y="-8" width="400" height="216"`, `class="region" x="200" y="100" width="100" height="50"`,
			`viewBox="200 100 100 50"`, "drawn in a crop of 100 × 50 px", "<b>0.550", "<b>0.625", "<b>-0.250", "T <b>0.7<",
			`"first" dir="auto">ball</p><p class="lookahead" dir="auto">then ball</p>`, "<strong>chosen",
			"moves to a window", "<b>3.00×", "is above the <b>1.50×", "returns to the whole image", "is not above the <b>1.70×",
		}},
		"no attention": {unread, 0, []string{"1 step<", "No attention was read", "a repeat, so not kept", "one more call", "No text"}},
		"stored":       {stored, 0, []string{"stores no attention maps", "E<sub>att</sub> <b>0.250"}},
		"zeros":        {zeros, 9, []string{"stays on the whole image", "<b>0.00×"}},
		"nothing":      {cofft.Result{}, 0, []string{"0 steps", "0 FLOPs", "answer is empty"}},
	} {
		page := writtenCoFFT(blank, "Why?", test.result)
		if got := len(heatMapsIn(page)); got != test.maps {
			t.Errorf("%s: got %d heat maps, want %d", name, got, test.maps)
		}
		for _, phrase := range test.phrases {
			if !strings.Contains(page, phrase) {
				t.Errorf("%s: the page lacks %q", name, phrase)
			}
		}
	}
}

func TestAHeatMapHasAPixelForEachCell(t *testing.T) {
	for caption, test := range map[string]struct {
		weights cofft.Map
		levels  []uint8
	}{
		"peak 2.0× the mean": {cofft.Map{1, 2, 3, 4, 6, 2}, []uint8{0, 3, 6, 9, 15, 3}},
		"100% on one cell":   {cofft.Map{0, 0, 0, 1, 0, 0}, []uint8{0, 0, 0, 15, 0, 0}},
		"even everywhere":    {cofft.Map{1, 1, 1, 1, 1, 1 + 1e-12}, make([]uint8, 6)},
	} {
		page := writtenCoFFT(blank, "Why?", cofft.Result{Grid: cofft.Grid{Rows: 2, Cols: 3, Box: wholeView}, QuestionMap: test.weights})
		if cells := heatMapsIn(page)[0]; cells.Rect.Dx() != 3 || !slices.Equal(cells.Pix, test.levels) || !strings.Contains(page, caption) {
			t.Errorf("got %v in %v, want %v and the caption %q", cells.Pix, cells.Rect, test.levels, caption)
		}
	}
}

func TestOneTinyHotCellIsRinged(t *testing.T) {
	f, weights := &figure{View: wholeView}, make(cofft.Map, 100*100)
	weights[203] = 1
	f.addHeat(cofft.Grid{Rows: 100, Cols: 100, Box: wholeView}, weights)
	testkit.Near(t, "the ring's middle", []float64{f.Rings[0].X, f.Rings[0].Y}, []float64{14, 5}, 1e-9)
}

func TestAFirstStepMayEndInsideACharacter(t *testing.T) {
	for _, first := range []string{"a\uFFFD", "a\xc3"} {
		if got := after(first, "aé b"); got != "é b" {
			t.Errorf("after %q: got %q", first, got)
		}
	}
}

func TestAChainsTextStaysText(t *testing.T) {
	const markup = `"></title></p><em>a & b</em>`
	plain, marked := writtenCoFFT(blank, "PLAIN", zoomingResult("PLAIN")), writtenCoFFT(blank, markup, zoomingResult(markup))
	if marked != strings.ReplaceAll(plain, "PLAIN", html.EscapeString(markup)) {
		t.Error("markup changed more of the page than its text")
	}
	if got, want := strings.Count(plain, "PLAIN"), 3+3*5; got != want {
		t.Errorf("the texts are shown in %d places, want %d", got, want)
	}
}

func TestAChainsPageIsSelfContained(t *testing.T) {
	page := regexp.MustCompile(`href="(#|data:image/)`).ReplaceAllString(writtenCoFFT(blank, "Why?", zoomingResult("ball")), "")
	for _, unwanted := range []string{"<script", "<link", "href=", "src=", "url(", "@import", "://", "ZgotmplZ"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page holds %q", unwanted)
		}
	}
}

func TestTheLongestChainMakesASmallPage(t *testing.T) {
	img, random := image.NewGray(image.Rect(0, 0, 2560, 1920)), rand.New(rand.NewPCG(1, 1))
	for i := range img.Pix {
		img.Pix[i] = uint8(random.Uint32())
	}
	noise := make(cofft.Map, 128*128)
	for i := range noise {
		noise[i] = random.Float64()
	}
	candidates := slices.Repeat([]cofft.Candidate{{Text: strings.Repeat("word ", 320), Map: noise}}, 4)
	step := cofft.Step{View: region, Focus: region, Candidates: candidates, Gate: &cofft.Gate{Window: region, Map: noise}}
	page := writtenCoFFT(img, "Why?", cofft.Result{
		Grid: cofft.Grid{Rows: 128, Cols: 128, Box: geom.Of(img.Rect)}, QuestionMap: noise, Steps: slices.Repeat([]cofft.Step{step}, 10),
	})
	if photos := strings.Count(page, "data:image/jpeg"); photos != 1 || len(page) > 3<<19 {
		t.Errorf("the page has %d photos and %d bytes", photos, len(page))
	}
}

func TestCoFFTsErrors(t *testing.T) {
	testkit.Mentions(t, writeCoFFT(io.Discard, nil, "Why?", cofft.Result{}), "no pixels")
	reader, writer := io.Pipe()
	testkit.Check(reader.Close())
	if err := writeCoFFT(writer, blank, "Why?", cofft.Result{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the writer's error", err)
	}
}
