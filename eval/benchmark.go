package eval

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
)

// Benchmark describes a set of questions: how its files are read, and how answers are scored. gqa.go is a short example.
type Benchmark struct {
	Name, Title, Metric string
	MaxTokens           int  // of an answer
	Segments            bool // answers are masks
	Ranks               bool // the official tool ranks options by likelihood
	Judged              bool // a model grades the answers, or extracts them

	// layouts lists the ways that a folder may hold the references, each as patterns of file names in lower case.
	// The first that matches anything is read. Parquet and TSV files are tried last.
	layouts [][]string
	// split is the one to take, by default, of files or rows that name theirs.
	split string
	// imageFolders are where the images may be, besides "images", under the references' folder.
	imageFolders []string
	// read adds the items of one row of the references. load takes its place if they are not rows.
	read func(l *loader, r row) error
	load func(l *loader) error
	// complete amends the items once all are read.
	complete func(l *loader)

	// adapt corrects a prediction that was read from a format of the benchmark's own.
	adapt func(s *Set, r row, p *Prediction)
	// stores names the columns that go into [Prediction.Stored].
	stores []string
	// keepsFirst has the first of a question's predictions count, and not the last.
	keepsFirst bool

	// grade scores one answer. It gives Score and Got, and Wanted if that is not the first of the item's answers.
	grade func(it *item, p Prediction) Verdict
	// gradeAll takes its place if a judge may be needed. It gets the questions that were answered,
	// and gives a verdict for each. It may add to the result's notes and clear its Official.
	gradeAll func(ctx context.Context, attempts []attempt, options Options, result *Result) ([]Verdict, error)
	// parseLetter takes its place for multiple choice that LLaVA has a parser for. It gives a letter, or nothing.
	parseLetter func(answer string) string
	// headline is the mean score by default, and parts that of each group.
	headline func(verdicts []Verdict) float64
	parts    func(verdicts []Verdict) []Part
	// ideal is the first of the item's answers by default.
	ideal func(it *item) Prediction
	// submit writes the answers, one for each item, into a folder, and returns the name of what it wrote.
	submit func(dir string, attempts []attempt) (string, error)
}

// An item is a question with its label. Rows of different files that give the same id fill in each other's blanks.
type item struct {
	id      string
	aliases []string // other ids that predictions may give it
	join    string   // what files know it by, if some give it no id

	prompt   string         // all that the user says, after the images
	system   string         // a system turn, if any
	messages []chat.Message // takes the place of those two
	stem     string         // the question alone
	options  []string       // lettered from A
	image    string         // its file's name or stem; by default, what the row's image columns say

	answers []string // the label, or each annotator's; none if it is hidden
	groups  []string // the parts of the benchmark that it counts in
	cluster string   // by default, its first image
	split   string   // by default, the row's
	isMask  bool     // its answer is a mask
	facts   any      // whatever else the benchmark's rule needs

	// reworded marks a prompt in our wording, where the official one is in a file that was not found.
	reworded bool

	origin   string
	pictures []picture
}

// An attempt is a question with the answer that it got.
type attempt struct {
	*item
	Prediction
}

var benchmarks = []*Benchmark{
	vqav2, gqa, textVQA, scienceQA, pope, mme, seed, refCOCO, refCOCOPlus, refCOCOg, reasonSeg,
	mmVet, mathVista, mathVision, m3CoT, mmStar, charXiv, seekWorld, vStar, ownDataset,
}

// Names lists the benchmarks.
func Names() []string {
	names := make([]string, len(benchmarks))
	for i, b := range benchmarks {
		names[i] = b.Name
	}
	return names
}

// Find returns a benchmark by its name, in any letter case.
func Find(name string) (*Benchmark, error) {
	if i := slices.Index(Names(), strings.ToLower(name)); i >= 0 {
		return benchmarks[i], nil
	}
	return nil, fmt.Errorf("unknown benchmark %q; choose from: %s", name, strings.Join(Names(), ", "))
}

// Headline computes the benchmark's figure, unrounded, from any of its verdicts. They may repeat.
func (b *Benchmark) Headline(verdicts []Verdict) float64 {
	if b.headline != nil {
		return b.headline(verdicts)
	}
	return meanScore(verdicts)
}
