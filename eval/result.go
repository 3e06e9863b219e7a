package eval

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Result is a benchmark's score, on the papers' scale and unrounded.
type Result struct {
	Benchmark string  `json:"benchmark"`
	Metric    string  `json:"metric"`
	Score     float64 `json:"score"`
	// Official is false if the rule was not the published one, as with our own wording for a judge. Notes then say why.
	Official  bool     `json:"official"`
	Notes     []string `json:"notes,omitempty"`
	Parts     []Part   `json:"parts,omitempty"`
	Questions int      `json:"questions"`

	Missing  []string `json:"missing,omitempty"`  // the questions with no prediction
	Repeated []string `json:"repeated,omitempty"` // those with several
	Unknown  []string `json:"unknown,omitempty"`  // the predictions with no question
	Unparsed []string `json:"unparsed,omitempty"` // those in which the rule found no answer
	Failed   []string `json:"failed,omitempty"`   // those that are an error

	Verdicts []Verdict `json:"verdicts,omitempty"` // one for each question, in order
}

// Part is the score on some of the questions, or by a second metric.
type Part struct {
	Name      string  `json:"name"`
	Score     float64 `json:"score"`
	Questions int     `json:"questions"`
}

// Verdict is the grade of one question, with all that [Benchmark.Headline] needs.
type Verdict struct {
	ID       string  `json:"id"`
	Score    float64 `json:"score"` // 0 to 1
	Wanted   string  `json:"wanted"`
	Got      string  `json:"got"` // the answer as the rule reads it
	Unparsed bool    `json:"unparsed,omitempty"`

	// Cluster is shared by questions that must be resampled together, such as an image's.
	Cluster string `json:"cluster"`
	// Groups are the parts of the benchmark that it counts in.
	Groups []string `json:"groups,omitempty"`
	// Intersection and Union are in pixels, for masks.
	Intersection int `json:"intersection,omitempty"`
	Union        int `json:"union,omitempty"`
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// depart notes why the figure is not the official one.
func (r *Result) depart(format string, args ...any) {
	r.Official = false
	r.note(format, args...)
}

// listedIDs is how many ids of each kind a result prints.
const listedIDs = 5

func (r Result) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s %.2f on %d questions", r.Benchmark, r.Metric, r.Score, r.Questions)
	if !r.Official {
		text.WriteString(" (not the official figure)")
	}
	text.WriteString("\n")
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, part := range r.Parts {
		fmt.Fprintf(columns, "  %s\t%7.2f\t%6d\n", part.Name, part.Score, part.Questions)
	}
	columns.Flush()
	list := func(what string, ids []string) {
		shown := slices.Clone(ids[:min(len(ids), listedIDs)])
		if len(ids) > listedIDs {
			shown = append(shown, "...")
		}
		if len(ids) > 0 {
			fmt.Fprintf(&text, "%d %s: %s\n", len(ids), what, strings.Join(shown, ", "))
		}
	}
	list("missing, counted as wrong", r.Missing)
	list("failed, counted as wrong", r.Failed)
	list("unparsed, counted as wrong", r.Unparsed)
	list("repeated, counted once", r.Repeated)
	list("unknown, left out", r.Unknown)
	for _, note := range r.Notes {
		fmt.Fprintf(&text, "Note: %s.\n", note)
	}
	return text.String()
}

// credit is the score of an answer that is right or wrong.
func credit(right bool) float64 {
	if right {
		return 1
	}
	return 0
}

// percent is 0 of nothing.
func percent(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return 100 * part / whole
}

func meanScore(verdicts []Verdict) float64 {
	var sum float64
	for i := range verdicts {
		sum += verdicts[i].Score
	}
	return percent(sum, float64(len(verdicts)))
}

func meanOfGroups(verdicts []Verdict) []Part { return scoreGroups(verdicts, meanScore) }

// scoreGroups applies a metric to each group, in the order of their names.
func scoreGroups(verdicts []Verdict, metric func([]Verdict) float64) (parts []Part) {
	members := map[string][]Verdict{}
	for _, v := range verdicts {
		for _, group := range v.Groups {
			members[group] = append(members[group], v)
		}
	}
	for _, group := range slices.Sorted(maps.Keys(members)) {
		parts = append(parts, Part{group, metric(members[group]), len(members[group])})
	}
	return parts
}

func inGroup(verdicts []Verdict, group string) []Verdict {
	return slices.DeleteFunc(slices.Clone(verdicts), func(v Verdict) bool { return !slices.Contains(v.Groups, group) })
}

// named renames parts by a format.
func named(format string, parts []Part) []Part {
	for i := range parts {
		parts[i].Name = fmt.Sprintf(format, parts[i].Name)
	}
	return parts
}
