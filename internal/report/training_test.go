package report

import (
	"image"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func curveOf(values ...float64) (c Curve) {
	for i, value := range values {
		c.Add(i+1, value)
	}
	return c
}

// trainingOf gives every curve the same values.
func trainingOf(values ...float64) *Training {
	c := curveOf(values...)
	return &Training{
		Step: len(values), Steps: len(values), PlannedGB: 2, Scores: map[string]*Curve{"switch/f1": new(curveOf(1))},
		Loss: c, MaskLoss: c, ValidationLoss: c, Skipped: c, Rate: c, GradientNorm: c, SampleSpeed: c, TokenSpeed: c, MemoryGB: c,
	}
}

func writtenTraining(t *Training) string {
	var page strings.Builder
	testkit.Check(t.Write(&page))
	return page.String()
}

func TestAMillionStepsMakeASmallPageThatKeepsItsSpikes(t *testing.T) {
	values := make([]float64, 1e6)
	for i := range values {
		values[i] = float64(2 + i%3)
	}
	values[412_344], values[700_000] = 50, 0.5
	run := trainingOf(values...)
	if kept := run.Loss.extremes(); !slices.Contains(kept, point{412_345, 50}) || !slices.Contains(kept, point{700_001, 0.5}) {
		t.Error("a spike is lost")
	}
	for _, p := range run.Loss.smoothed() {
		testkit.Near(t, "the smoothed loss", []float64{p.value}, []float64{3}, 0.001)
	}
	page := writtenTraining(run)
	wantCounts(t, page, map[string]int{"0.5 at step 700,001": 1, "skipped <b>1,000,000<": 1, ">200k<": 5})
	if len(page) > 150_000 {
		t.Errorf("the page has %d bytes", len(page))
	}
}

func TestPointsLieWhereTheAxesSay(t *testing.T) {
	linear := newChart("", 4, linearAxis, plain("", "", new(curveOf(10, 5, 0))))
	if got, want := linear.Series[0].Line, "M500 77L1000 1038L1500 2000"; got != want || linear.Y[5] != (tick{96.15, "10"}) || linear.X[1] != (tick{25, "1"}) {
		t.Errorf("got %s on %v and %v, want %s", got, linear.X, linear.Y, want)
	}
	wide := newChart("", 4, wideAxis, plain("", "", new(curveOf(100, 10, 1, 0))))
	if got, want := wide.Series[0].Line, "M500 74L1000 1000L1500 1926L2000 2000"; got != want || wide.Y[2] != (tick{50, "10"}) || wide.Y[3].Text != "30" {
		t.Errorf("got %s on %v, want %s", got, wide.Y, want)
	}
}

func TestAnyValuesStayInsideTheirCharts(t *testing.T) {
	paths, places := regexp.MustCompile(` d="([^"]*)"`), regexp.MustCompile(`(?:left|bottom): ([^%;]*)%"`)
	inside := func(text string, most float64) bool {
		place, err := strconv.ParseFloat(text, 64)
		return err == nil && place >= 0 && place <= most
	}
	rapid.Check(t, func(t *rapid.T) {
		awkward := rapid.SampledFrom([]float64{0, 1, -1, 5e-324, 1e-300, math.MaxFloat64, -math.MaxFloat64, math.Inf(1), math.NaN()})
		page := writtenTraining(trainingOf(rapid.SliceOfN(rapid.OneOf(awkward, rapid.Float64()), 1, 6).Draw(t, "values")...))
		for _, path := range paths.FindAllStringSubmatch(page, -1) {
			for _, place := range strings.FieldsFunc(strings.ReplaceAll(path[1], "v-", "v"), func(r rune) bool { return strings.ContainsRune("MLHhv ", r) }) {
				if !inside(place, chartSide) {
					t.Fatalf("a path is %s", path[1])
				}
			}
		}
		for _, place := range places.FindAllStringSubmatch(page, -1) {
			if !inside(place[1], 100) {
				t.Fatalf("a tick is at %s", place[1])
			}
		}
	})
}

func TestARunsPageSaysHowItStands(t *testing.T) {
	for status, counts := range map[string]map[string]int{
		"":          {"Step 1 of 4,000": 1, `"refresh" content="30"`: 1, "about <b>2 h 5 min</b> left": 1},
		Finished:    {"Finished at step 1": 1, "refresh": 0, "</b> left": 0},
		Stopped:     {"Stopped after step 1 of 4,000": 1, "refresh": 0, "<pre": 0},
		"disk full": {"Failed after step 1 of 4,000": 1, "refresh": 0, ">disk full</pre>": 1},
	} {
		run := trainingOf(1)
		run.Status, run.Steps, run.SecondsLeft = status, 4000, 7510
		wantCounts(t, writtenTraining(run), counts)
	}
	wantCounts(t, writtenTraining(&Training{PlannedGB: 2}), map[string]int{"No step has ended": 1, "<svg": 0, "NaN": 0})
}

func TestARunsPageIsSelfContainedAndItsTextStaysText(t *testing.T) {
	const text = `<script>"`
	run := trainingOf(1, 2)
	run.Title, run.Status, run.Facts, run.Scores = text, text, [][2]string{{text, text}}, map[string]*Curve{text + "/" + text: &run.Loss}
	run.Predictions = []Prediction{{ID: text, Prompt: text, Wanted: text, Reply: text + "\n"}, {Wanted: "a"}}
	run.Predictions[0].Illustrate(white(image.Rect(5, 5, 4000, 2000)))
	run.Predictions[1].Illustrate(nil)
	wantCounts(t, writtenTraining(run), map[string]int{
		"<script": 0, "&lt;script&gt;&#34;": 12, "<b>exact": 1, " src=": 1, ` src="data:`: 1, "href=": 0, "url(": 0, "://": 0, "ZgotmplZ": 0,
	})
}

func TestNumbersAreBrief(t *testing.T) {
	for value, want := range map[float64]string{0: "0", 0.12345: "0.123", 1e-3: "1e-3", -1.5e-10: "-1.5e-10", 999.7: "1,000", 2.5e6: "2.5e6", 1e300: "1e300"} {
		if got := number(value); got != want {
			t.Errorf("%v is written %s, want %s", value, got, want)
		}
	}
}
