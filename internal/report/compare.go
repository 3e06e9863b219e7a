package report

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/google/renameio/v2"

	"github.com/fovea-vlm/fovea/eval/compare"
	"github.com/fovea-vlm/fovea/internal/staging"
)

// An evidence page is named after its benchmark, run and question, each counted from 1.
const evidenceName = "benchmark%d-run%d-question%d.html"

var evidenceNames = regexp.MustCompile(`^` + strings.ReplaceAll(regexp.QuoteMeta(evidenceName), "%d", `\d+`) + `$`)

// ComparisonPage is the page of a comparison. The evidence of its wrong answers goes into a folder beside it.
type ComparisonPage struct {
	Path     string
	Examples int       // the most wrong answers of each run
	Images   string    // the folder of the questions' images, if they have moved
	Log      io.Writer // may be nil
}

// compareStory is what the template shows of a comparison.
type compareStory struct {
	Tables, Ablations []*table
	Cautions          []string
	Advice            string
	Benchmarks        []*benchmarkPart
}

// A benchmarkPart is what the template shows of a column.
type benchmarkPart struct {
	*compare.Column
	Tables  []*table
	Charts  []sweepPanel
	Reviews []review
	Photos  []*figure
	Fault   string // why pictures are lacking

	number int // from 1
}

type sweepPanel struct {
	Chart *chart
	Table *table
}

// Save writes the page, and replaces the folder of evidence.
func (p ComparisonPage) Save(ctx context.Context, c *compare.Comparison) error {
	story := compareStory{Tables: scoreTables(c), Cautions: cautions(c), Ablations: ablationTables(c), Advice: sweepAdvice(c)}
	var titles []string
	runs := 0
	for i, column := range c.Columns {
		part := &benchmarkPart{Column: column, Tables: columnTables(column), number: i + 1}
		for _, sweep := range column.Sweeps {
			part.Charts = append(part.Charts, sweepPanel{sweepChart(column, sweep), sweepTable(column, sweep)})
		}
		story.Benchmarks, titles, runs = append(story.Benchmarks, part), append(titles, column.Title), runs+len(column.Entries)
	}
	if err := p.saveEvidence(ctx, story.Benchmarks); err != nil {
		return err
	}
	var html bytes.Buffer
	whole := page{Method: "compare", Question: english.WordSeries(titles, "and"), Answer: english.Plural(runs, "run", ""), Story: story}
	if err := whole.write(&html, layoutOf("compare", "panel")); err != nil {
		return err
	}
	return renameio.WriteFile(p.Path, html.Bytes(), 0o666)
}

func (p ComparisonPage) evidenceFolder() string {
	return strings.TrimSuffix(p.Path, filepath.Ext(p.Path)) + "-evidence"
}

// saveEvidence gives the parts their wrong answers. It leaves no folder if none has evidence.
func (p ComparisonPage) saveEvidence(ctx context.Context, parts []*benchmarkPart) error {
	folder := p.evidenceFolder()
	var ours []string
	earlier, _ := os.ReadDir(folder) // CheckReplaceable reports a failure
	for _, file := range earlier {
		if evidenceNames.MatchString(file.Name()) {
			ours = append(ours, file.Name())
		}
	}
	if err := staging.CheckReplaceable(folder, func(string) bool { return true }, ours...); err != nil {
		return fmt.Errorf("cannot write %s: %w", p.Path, err)
	}
	err := staging.WriteDir(folder, func(tmp string) error {
		for _, part := range parts {
			if err := p.review(ctx, part, tmp); err != nil {
				return err
			}
		}
		return nil
	})
	if left, _ := os.ReadDir(folder); err == nil && len(left) == 0 {
		return os.Remove(folder)
	}
	return err
}
