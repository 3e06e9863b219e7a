package compare

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/fovea-vlm/fovea/eval"
)

// digestShown is how much of a digest tells things apart where nothing else does.
const digestShown = 7

// names returns the row of each run: the name that it was given, or else what sets it apart from the others.
func names(runs []*Run) []string {
	described := make([]string, len(runs))
	for i, r := range runs {
		described[i] = cmp.Or(r.Name, describe(r, runs))
	}
	rows := slices.Clone(described)
	for i, r := range runs {
		for j, other := range runs {
			if r.Name == "" && i != j && described[i] == described[j] && r.sameQuestions(other) {
				rows[i] = fmt.Sprintf("%s (%s)", described[i], r.Dir)
			}
		}
	}
	return rows
}

// describe gives a run's method, and whatever else of its record differs among the runs.
func describe(r *Run, runs []*Run) string {
	kin := slices.DeleteFunc(slices.Clone(runs), func(other *Run) bool { return other.Record.Method != r.Record.Method })
	var models, adapters []string
	retrained := false
	// The same weights may lie in several places, and get one name.
	firstLike := func(r *Run) eval.Record {
		return runs[slices.IndexFunc(runs, func(other *Run) bool { return other.Record.Weights == r.Record.Weights })].Record
	}
	weights := firstLike(r)
	for _, other := range runs {
		switch record := firstLike(other); {
		case record.Weights == weights.Weights:
		case record.Model != weights.Model:
			models = append(models, record.Model)
		case !slices.Contains(kin, other):
		case !slices.Equal(record.Adapters, weights.Adapters):
			adapters = append(adapters, strings.Join(record.Adapters, "+"))
		default:
			retrained = true
		}
	}
	words := []string{r.Record.Method}
	if models != nil {
		words = append(words, shortest(weights.Model, models))
	}
	if adapters != nil && len(weights.Adapters) > 0 {
		words = append(words, shortest(strings.Join(weights.Adapters, "+"), adapters))
	}
	if retrained {
		words = append(words, fmt.Sprintf("weights %.*s", digestShown, weights.Weights))
	}
	settings := r.settings()
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if slices.ContainsFunc(kin, func(other *Run) bool { return other.settings()[key] != settings[key] }) {
			words = append(words, key+" "+settings[key])
		}
	}
	return strings.Join(words, ", ")
}

// shortest returns the fewest last elements of a path that none of the others ends in.
func shortest(path string, others []string) string {
	elements := strings.Split(filepath.Clean(path), "/")
	for i := len(elements) - 1; i > 0; i-- {
		end := strings.Join(elements[i:], "/")
		if !slices.ContainsFunc(others, func(other string) bool { return strings.HasSuffix("/"+filepath.Clean(other), "/"+end) }) {
			return end
		}
	}
	return path
}

// titleOf adds to a benchmark's title whatever tells a column from its others.
func (c *Comparison) titleOf(column *Column) string {
	for _, title := range []func(*Column) string{
		splitTitle,
		func(c *Column) string {
			return fmt.Sprintf("%s (%s)", splitTitle(c), english.Plural(c.Questions, "question", ""))
		},
	} {
		if !slices.ContainsFunc(c.Columns, func(other *Column) bool { return other != column && title(other) == title(column) }) {
			return title(column)
		}
	}
	return fmt.Sprintf("%s (as in %s)", splitTitle(column), column.Entries[0].Dir)
}

func splitTitle(c *Column) string {
	return strings.TrimSpace(c.benchmark.Title + " " + c.Entries[0].Record.Source.Split)
}
