package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/fovea-vlm/fovea/eval/compare"
	"github.com/fovea-vlm/fovea/infer/fast"
)

const (
	sideBySide  = 2  // the most benchmarks whose scores and differences share a table
	fewClusters = 30 // with fewer, a bootstrap covers clearly less than it states
)

// The marks on a score that has a note.
const (
	unofficialFlag = "†"
	missingFlag    = "‡"
)

// ComparisonMarkdown returns the tables and notes of a comparison.
func ComparisonMarkdown(c *compare.Comparison) string {
	var blocks []string
	add := func(tables ...*table) {
		for _, t := range tables {
			blocks = append(blocks, t.markdown())
		}
	}
	add(scoreTables(c)...)
	if notes := cautions(c); notes != nil {
		for i, note := range notes {
			notes[i] = "- " + escapeMarkdown(note) + "\n"
		}
		blocks = append(blocks, strings.Join(notes, ""))
	}
	add(ablationTables(c)...)
	for _, column := range c.Columns {
		tables := columnTables(column)
		for _, sweep := range column.Sweeps {
			tables = append(tables, sweepTable(column, sweep))
		}
		for _, t := range tables {
			t.Title = column.Title + ": " + strings.ToLower(t.Title[:1]) + t.Title[1:]
		}
		add(tables...)
	}
	if advice := sweepAdvice(c); advice != "" {
		blocks = append(blocks, escapeMarkdown(advice)+"\n")
	}
	return strings.Join(blocks, "\n")
}

// A measure is a table's column for one benchmark.
type measure struct {
	head cell
	of   func(*compare.Entry) cell
}

// across lays out a table with a row for each of some names, and measures for each benchmark.
func across(c *compare.Comparison, title, note string, rows []string, measures ...func(*compare.Column) *measure) *table {
	t := &table{Title: title, Note: note, Head: texts("Run")}
	for _, name := range rows {
		t.Rows = append(t.Rows, texts(name))
	}
	for _, column := range c.Columns {
		for _, measureOf := range measures {
			m := measureOf(column)
			if m == nil {
				continue
			}
			t.Head = append(t.Head, m.head)
			for i, name := range rows {
				content := dash
				if e := column.Entry(name); e != nil {
					content = m.of(e)
				}
				t.Rows[i] = append(t.Rows[i], content)
			}
		}
	}
	return t
}

func scoreTables(c *compare.Comparison) []*table {
	const scoresNote, pairedNote = "In brackets are 95% intervals.", "Differences are from each benchmark’s first run, paired by question."
	paired := differences(c, func(e *compare.Entry) (*compare.Estimate, bool) { return e.Difference, true })
	switch {
	case !slices.ContainsFunc(c.Columns, func(column *compare.Column) bool { return len(column.Entries) > 1 }):
		return []*table{across(c, "Scores", scoresNote, c.Rows, scores)}
	case len(c.Columns) <= sideBySide:
		return []*table{across(c, "Scores", scoresNote+" "+pairedNote, c.Rows, scores, paired)}
	}
	return []*table{across(c, "Scores", scoresNote, c.Rows, scores), across(c, "Differences", pairedNote, c.Rows, paired)}
}

func scores(column *compare.Column) *measure {
	return &measure{cell{Text: column.Title, Aside: column.Metric}, func(e *compare.Entry) cell {
		content := estimateCell(e.Score, "%.2f")
		if !e.Official {
			content.Flags += unofficialFlag
		}
		if e.Missing+e.Failed > 0 {
			content.Flags += missingFlag
		}
		return content
	}}
}

func estimateCell(e compare.Estimate, format string) cell {
	return cell{Text: fmt.Sprintf(format, e.Value), Aside: fmt.Sprintf("["+format+", "+format+"]", e.Low, e.High)}
}

// differences draws a benchmark's differences to one scale. A run that is compared and has none is the reference.
func differences(c *compare.Comparison, of func(*compare.Entry) (_ *compare.Estimate, compared bool)) func(*compare.Column) *measure {
	return func(column *compare.Column) *measure {
		reach := 0.0
		for _, e := range column.Entries {
			if d, _ := of(e); d != nil {
				reach = max(reach, -d.Low, d.High, math.Abs(d.Value), 1e-9)
			}
		}
		if reach == 0 {
			return nil
		}
		place := func(value float64) float64 { return math.Round(500*(1+value/reach)) / 10 }
		head := cell{Text: "Difference"}
		if len(c.Columns) > sideBySide {
			head.Text = "Δ " + column.Title
		}
		return &measure{head, func(e *compare.Entry) cell {
			d, compared := of(e)
			if !compared {
				return dash
			} else if d == nil {
				return cell{Aside: "reference"}
			}
			content := estimateCell(*d, "%+.2f")
			content.Whisker = &whisker{place(d.Low), place(d.Value), place(d.High)}
			if d.Low > 0 {
				content.Tone = "teal"
			} else if d.High < 0 {
				content.Tone = "red"
			}
			return content
		}}
	}
}

// cautions says which scores are not to be taken as they stand, and which runs were not paired.
func cautions(c *compare.Comparison) (notes []string) {
	for i, column := range c.Columns {
		if j := slices.IndexFunc(c.Columns[:i], func(other *compare.Column) bool { return other.Benchmark == column.Benchmark }); j >= 0 {
			notes = append(notes, fmt.Sprintf("%s has other questions than %s, so their runs are not paired.", column.Title, c.Columns[j].Title))
		}
		if column.Clusters < fewClusters {
			notes = append(notes, fmt.Sprintf("%s: related questions are drawn together and make only %s, so the intervals are too narrow.",
				column.Title, english.Plural(column.Clusters, "group", "")))
		}
		for _, e := range column.Entries {
			note := column.Title + ": " + strings.Join(e.Notes, "; ") + "."
			if !e.Official {
				note = fmt.Sprintf("%s %s: %s.", unofficialFlag, column.Title, strings.Join(append([]string{"not the official figure"}, e.Notes...), "; "))
			}
			if (!e.Official || len(e.Notes) > 0) && !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
			if e.Missing+e.Failed > 0 {
				notes = append(notes, fmt.Sprintf("%s %s, %s: of %s, %s went unanswered and %s failed. They count as wrong.",
					missingFlag, column.Title, e.Name, english.Plural(column.Questions, "question", ""), comma(e.Missing), comma(e.Failed)))
			}
		}
	}
	return notes
}

// ablationTables returns the paper's Tables 4 and 5 as one, or nothing if no runs differ in their parts.
func ablationTables(c *compare.Comparison) []*table {
	ablated := compare.Comparison{}
	without := map[string][]fast.Part{}
	for _, column := range c.Columns {
		for _, e := range column.Entries {
			if e.Ablation == nil {
				continue
			}
			if without[e.Name] = e.Ablation.Without; !slices.Contains(ablated.Columns, column) {
				ablated.Columns = append(ablated.Columns, column)
			}
		}
	}
	rows := slices.DeleteFunc(slices.Clone(c.Rows), func(name string) bool { return without[name] == nil })
	if len(rows) == 0 {
		return nil
	}
	paired := differences(&ablated, func(e *compare.Entry) (*compare.Estimate, bool) {
		if e.Ablation == nil {
			return nil, false
		}
		return e.Ablation.Difference, true
	})
	t := across(&ablated, "Ablations", "Differences are from the run that has the most parts, and is otherwise the same.", rows, scores, paired)
	for i, part := range []fast.Part{fast.Proposal, fast.Seg, fast.Missing, fast.Clues} {
		t.Head = slices.Insert(t.Head, 1+i, cell{Text: string(part)})
		for j, name := range rows {
			mark := cell{Text: "✓"}
			if slices.Contains(without[name], part) {
				mark = cell{Aside: "✗"}
			}
			t.Rows[j] = slices.Insert(t.Rows[j], 1+i, mark)
		}
	}
	return []*table{t}
}

// columnTables returns those that are about one benchmark.
func columnTables(column *compare.Column) []*table {
	return slices.DeleteFunc([]*table{systemsTable(column), costTable(column)}, func(t *table) bool { return t.Rows == nil })
}

// systemsTable is the paper's Tables 6 and 7, for the runs in which the switch chose.
func systemsTable(column *compare.Column) *table {
	first := column.Entries[0]
	t := &table{Title: "Systems", Head: texts("Run", "System", "Share", "Time", "Score")}
	for _, e := range column.Entries {
		for _, s := range e.Systems {
			if e.System() != fast.Auto {
				continue
			}
			share := cell{Text: fmt.Sprintf("%.1f%%", 100*s.Share), Aside: "(" + comma(s.Questions) + ")"}
			row := append(texts(e.Name, s.System.String()), share, dash, dash, dash)
			if s.Questions > 0 {
				copy(row[3:], texts(duration(s.Cost.Seconds), fmt.Sprintf("%.2f", *s.Score), fmt.Sprintf("%.2f", *s.FirstScore)))
			}
			if len(column.Entries) == 1 {
				row = row[:len(t.Head)]
			}
			t.Rows = append(t.Rows, row)
		}
	}
	if len(column.Entries) > 1 {
		t.Head, t.Note = append(t.Head, cell{Text: first.Name}), "The last column is the first run’s score on the same questions."
	}
	if column.Benchmark == "mme" {
		t.Note = strings.TrimSpace(t.Note + " MME scores pairs of questions and sums over tasks, so these scores do not compare with the whole’s.")
	}
	return t
}

// costTable is FAST's Table 3, with the CoFFT paper's estimate of FLOPs.
func costTable(column *compare.Column) *table {
	first := column.Entries[0]
	t := &table{Title: "Cost of a question", Head: texts("Run", "Time", "Prompt tokens", "Generated tokens", "FLOPs")}
	for _, e := range column.Entries {
		multiple := func(format func(float64) string, own, firsts float64) cell {
			if e == first || firsts == 0 {
				return cell{Text: format(own)}
			}
			return cell{Text: format(own), Aside: "(" + number(own/firsts) + "×)"}
		}
		t.Rows = append(t.Rows, []cell{
			{Text: e.Name},
			multiple(duration, e.Cost.Seconds, first.Cost.Seconds),
			multiple(number, e.Cost.PromptTokens, first.Cost.PromptTokens),
			multiple(number, e.Cost.GeneratedTokens, first.Cost.GeneratedTokens),
			multiple(flops, e.Cost.FLOPs, first.Cost.FLOPs),
		})
	}
	return t
}
