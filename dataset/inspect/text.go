package inspect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/rivo/uniseg"
)

// printable spells out the characters that would steer a terminal, in a way that JSON reads too.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

// PrintJSON writes a [Report] or [Stats] as one line that is safe to print.
func PrintJSON(w io.Writer, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, printable(string(data)))
	return err
}

func comma(count int) string { return humanize.Comma(int64(count)) }

func counted(count int, noun string) string {
	return comma(count) + " " + english.PluralWord(count, noun, noun+"s")
}

// commonestFirst returns the names in some tallies by their total, and then in order.
func commonestFirst[Name ~string](tallies ...map[Name]int) []Name {
	total := map[Name]int{}
	for _, tally := range tallies {
		for name, count := range tally {
			total[name] += count
		}
	}
	return slices.SortedFunc(maps.Keys(total), func(a, b Name) int { return cmp.Or(total[b]-total[a], cmp.Compare(a, b)) })
}

// A table has labels on the left, and figures that line up on the right.
type table [][]string

// longestLabel keeps one long name from widening every line.
const longestLabel = 40

func (t *table) add(label string, figures ...string) {
	if letters := []rune(printable(label)); len(letters) > longestLabel {
		label = string(letters[:longestLabel-1]) + "…"
	}
	*t = append(*t, append([]string{printable(label)}, figures...))
}

func (t table) String() string {
	widths := map[int]int{}
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	var text strings.Builder
	for _, row := range t {
		cells := []string{row[0] + strings.Repeat(" ", widths[0]-uniseg.StringWidth(row[0]))}
		for i, figure := range row[1:] {
			cells = append(cells, fmt.Sprintf("%*s", widths[i+1], figure))
		}
		fmt.Fprintln(&text, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
	return text.String()
}
