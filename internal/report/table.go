package report

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

// A table is shown both on a page and in Markdown. Its first column names the rows.
type table struct {
	Title, Note string
	Head        []cell
	Rows        [][]cell
}

// A cell is a figure or a name, and what is said beside it more quietly.
type cell struct {
	Text, Aside string
	Flags       string   // marks that refer to notes
	Tone        string   // of a difference that is clear
	Whisker     *whisker // a page draws it
}

// A whisker is an interval, in percent of a line whose middle is zero.
type whisker struct{ Low, Value, High float64 }

var dash = cell{Aside: "–"}

func texts(all ...string) (cells []cell) {
	for _, text := range all {
		cells = append(cells, cell{Text: text})
	}
	return cells
}

// markdown lines the columns up, so that it also reads well in a terminal.
func (t *table) markdown() string {
	var lines [][]string
	widths := slices.Repeat([]int{3}, len(t.Head))
	for _, row := range slices.Concat([][]cell{t.Head}, t.Rows) {
		line := make([]string, len(row))
		for i, c := range row {
			line[i] = strings.Join(strings.Fields(escapeMarkdown(c.Text+" "+c.Aside+" "+c.Flags)), " ")
			widths[i] = max(widths[i], uniseg.StringWidth(line[i]))
		}
		lines = append(lines, line)
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", width)
	}
	var text strings.Builder
	text.WriteString("### " + escapeMarkdown(t.Title) + "\n\n")
	for _, line := range slices.Insert(lines, 1, rule) {
		for i, content := range line {
			text.WriteString("| " + content + strings.Repeat(" ", widths[i]-uniseg.StringWidth(content)+1))
		}
		text.WriteString("|\n")
	}
	if t.Note != "" {
		text.WriteString("\n" + escapeMarkdown(t.Note) + "\n")
	}
	return text.String()
}

// escapeMarkdown keeps text as text, on one line.
var escapeMarkdown = strings.NewReplacer(
	`\`, `\\`, "|", `\|`, "*", `\*`, "_", `\_`, "`", "\\`", "<", `\<`, "&", `\&`, "~", `\~`, "](", `]\(`, "\n", " ", "\r", " ",
).Replace
