// Package compare sets evaluation runs side by side, as the tables of the FAST and CoFFT papers do.
//
// It works from the verdicts that a run stores, so it needs no model and no judge, and only
// [Column.Mistakes] reads a benchmark's files.
package compare

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// Comparison is a table with a row for each way of answering, and a column for each set of questions.
type Comparison struct {
	Rows    []string  `json:"rows"`
	Columns []*Column `json:"benchmarks"`
	Seed    uint64    `json:"seed"`
}

// Column holds the runs that answered the same questions. The first is the one that the others are set against.
type Column struct {
	Benchmark string   `json:"benchmark"`
	Title     string   `json:"title"` // unique in the comparison
	Metric    string   `json:"metric"`
	Questions int      `json:"questions"`
	Clusters  int      `json:"clusters"` // of questions that the bootstrap draws together
	Entries   []*Entry `json:"runs"`
	Sweeps    []Sweep  `json:"sweeps,omitempty"`

	benchmark *eval.Benchmark
	seed      uint64
}

// Entry is the figures of one run.
type Entry struct {
	Name   string      `json:"name"` // of its row
	Dir    string      `json:"dir"`
	Record eval.Record `json:"record"`

	Score      Estimate  `json:"score"`
	Difference *Estimate `json:"difference,omitempty"` // from the column's first run
	Official   bool      `json:"official"`
	Notes      []string  `json:"notes,omitempty"` // the scorer's
	// Missing and Failed count questions with no prediction, and with an error. Both score as wrong.
	Missing int `json:"missing"`
	Failed  int `json:"failed"`

	Cost     Cost      `json:"cost"`
	Systems  []Subset  `json:"systems,omitempty"` // 1 and 2, for FAST
	Ablation *Ablation `json:"ablation,omitempty"`

	run *Run
}

// Ablation places a run among those that differ from it only in the parts of FAST that they leave out.
type Ablation struct {
	Without []fast.Part `json:"without"`
	// From is the one of them that leaves out the fewest. It has no Difference itself.
	From       string    `json:"from"`
	Difference *Estimate `json:"difference,omitempty"`
}

// New compares runs. The seed is that of the bootstrap, and of the choice of [Column.Mistakes].
func New(ctx context.Context, runs []*Run, seed uint64) (*Comparison, error) {
	c := &Comparison{Seed: seed}
	for i, name := range names(runs) {
		if err := c.add(newEntry(name, runs[i])); err != nil {
			return nil, err
		}
	}
	for _, column := range c.Columns {
		clusters := clustersOf(column.Entries[0].run.Result.Verdicts)
		err := progress.ForEach(ctx, nil, "", column.Entries, func(_ int, e *Entry) {
			e.Score = estimate(e.run.Result.Verdicts, clusters, column.benchmark.Headline, seed)
		})
		if err != nil {
			return nil, err
		}
		column.Title, column.Clusters = c.titleOf(column), len(clusters)
		column.pair()
	}
	return c, nil
}

func newEntry(name string, r *Run) *Entry {
	return &Entry{
		Name: name, Dir: r.Dir, Record: r.Record, Official: r.Result.Official, Notes: r.Result.Notes,
		Missing: len(r.Result.Missing), Failed: len(r.Result.Failed), Cost: costOf(r.predictions), run: r,
	}
}

func (c *Comparison) add(e *Entry) error {
	if !slices.Contains(c.Rows, e.Name) {
		c.Rows = append(c.Rows, e.Name)
	}
	i := slices.IndexFunc(c.Columns, func(column *Column) bool { return column.Entries[0].run.sameQuestions(e.run) })
	if i < 0 {
		b, result := e.run.benchmark, e.run.Result
		c.Columns = append(c.Columns, &Column{
			Benchmark: b.Name, Metric: result.Metric, Questions: len(result.Verdicts), Entries: []*Entry{e}, benchmark: b, seed: c.Seed,
		})
		return nil
	}
	if twin := c.Columns[i].Entry(e.Name); twin != nil {
		return fmt.Errorf("%s and %s answer the same questions and are both called %q; give each a name of its own, as in NAME=RUN", twin.Dir, e.Dir, e.Name)
	}
	c.Columns[i].Entries = append(c.Columns[i].Entries, e)
	return nil
}

// Entry returns the column's run in a row, or nil.
func (c *Column) Entry(name string) *Entry {
	if i := slices.IndexFunc(c.Entries, func(e *Entry) bool { return e.Name == name }); i >= 0 {
		return c.Entries[i]
	}
	return nil
}

// pair sets the column's runs against each other.
func (c *Column) pair() {
	for i, e := range c.Entries {
		if i > 0 {
			e.Difference = e.Score.minus(c.Entries[0].Score)
		}
		if e.Record.Method == methodFAST {
			e.Systems = []Subset{c.subset(e, fast.One), c.subset(e, fast.Two)}
			e.Ablation = c.ablation(e)
		}
	}
	c.Sweeps = c.sweeps()
}

func (c *Column) ablation(e *Entry) *Ablation {
	family, without := c.alike(e, settingWithout), e.run.without()
	if !slices.ContainsFunc(family, func(other *Entry) bool { return !slices.Equal(other.run.without(), without) }) {
		return nil
	}
	fullest := slices.MinFunc(family, func(a, b *Entry) int { return cmp.Compare(len(a.run.without()), len(b.run.without())) })
	a := &Ablation{Without: without, From: fullest.Name}
	if e != fullest {
		a.Difference = e.Score.minus(fullest.Score)
	}
	return a
}

// alike returns the runs with an entry's method and weights, and its settings but for some. It is one of them.
func (c *Column) alike(e *Entry, butFor ...string) []*Entry {
	return slices.DeleteFunc(slices.Clone(c.Entries), func(other *Entry) bool { return !e.run.sameSetup(other.run, butFor...) })
}
