package inspect

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestAReservoirFavoursNoRow(t *testing.T) {
	var shares [10]float64
	const draws = 4000
	for seed := range uint64(draws) {
		r := reservoir{room: 3, rng: rand.New(rand.NewPCG(seed, 0))}
		for i := range shares {
			r.offer(dataset.Entry{Row: i})
		}
		for _, entry := range r.rows {
			shares[entry.Row] += 1.0 / draws
		}
	}
	testkit.Near(t, "each row's chance", shares[:], slices.Repeat([]float64{0.3}, 10), 0.03)
}

func TestViewSamplesEachKind(t *testing.T) {
	train := []dataset.Example{row("rare", "b.png", answering(dataset.Tiny, "Hm."), func(e *dataset.Example) { e.Source = "voc" })}
	for i := range 30 {
		train = append(train, row(fmt.Sprint(i), "b.png", answering(dataset.Positive, "Yes.")))
	}
	d := saved(t, train, []dataset.Example{row("held", "b.png", answering(dataset.Positive, "Yes."))})
	view := func(options ViewOptions, rows int, phrase string) string {
		t.Helper()
		var page strings.Builder
		options.Rows = 4
		shown := testkit.Must(View(t.Context(), &page, d, options))
		if cards := strings.Count(page.String(), "<article"); shown != rows || cards != rows || !strings.Contains(page.String(), phrase) {
			t.Errorf("%+v shows %d rows on %d cards; want %d, and %q", options, shown, cards, rows, phrase)
		}
		return page.String()
	}
	if first := view(ViewOptions{}, 5, "5 of 32 rows"); first != view(ViewOptions{}, 5, ">rare<") || first == view(ViewOptions{Seed: 1}, 5, "4 of 31") {
		t.Error("the seed does not decide the page")
	}
	view(ViewOptions{Kind: "Positive"}, 4, "4 of 31 rows")
	view(ViewOptions{Source: "voc"}, 1, ">rare<")
	view(ViewOptions{Split: dataset.Val}, 1, ">held<")

	for want, options := range map[string]ViewOptions{
		`kind "tiny", source "voc", split train`: {Rows: 1, Kind: "tinny"}, "at least 1": {}, "train or val": {Rows: 1, Split: "test"},
	} {
		_, err := View(t.Context(), io.Discard, d, options)
		testkit.Mentions(t, err, want)
	}
}
