package inspect

import (
	"fmt"
	"io"
	"strings"

	"github.com/fovea-vlm/fovea/dataset/source"
)

// The reasons for a finding, beside those that package source has for a record.
const (
	UnreadableFile  source.Reason = "unreadable file"
	UnreadableRow   source.Reason = "unreadable row"
	EmptyID         source.Reason = "empty id"
	ImageTooLarge   source.Reason = "image too large"
	BadMask         source.Reason = "bad mask"
	SegMismatch     source.Reason = "[SEG] mismatch"
	RefusalMismatch source.Reason = "refusal mismatch"
	InBothSplits    source.Reason = "image in both splits"
	WrongCount      source.Reason = "wrong manifest count"
)

// Place is a row of a file, or the file itself if Row is 0.
type Place struct {
	File string `json:"file"`
	Row  int    `json:"row,omitzero"` // from 1
}

func (p Place) String() string {
	if p.Row == 0 {
		return p.File
	}
	return fmt.Sprintf("%s: row %d", p.File, p.Row)
}

// Finding is one fault. A row may have several.
type Finding struct {
	Place
	ID     string        `json:"id,omitzero"`
	Reason source.Reason `json:"reason"`
	Detail string        `json:"detail"`
}

// String returns the finding as one line that is safe to print.
func (f Finding) String() string {
	place := f.Place.String()
	if f.ID != "" {
		place += " (id " + f.ID + ")"
	}
	return printable(fmt.Sprintf("%s: %s: %s", place, f.Reason, f.Detail))
}

// Report is the outcome of [Check].
type Report struct {
	Rows     int                   `json:"rows"`
	Images   int                   `json:"images"`
	BadRows  int                   `json:"bad_rows"`
	Findings []Finding             `json:"findings"` // in the order of the rows
	Reasons  map[source.Reason]int `json:"reasons"`
}

// Print writes every finding, and then the count of each reason.
func (r Report) Print(w io.Writer) error {
	var text strings.Builder
	for _, finding := range r.Findings {
		fmt.Fprintln(&text, finding)
	}
	var counts table
	for _, reason := range commonestFirst(r.Reasons) {
		counts.add("  "+string(reason), comma(r.Reasons[reason]))
	}
	fmt.Fprintf(&text, "Checked %s and %s: ", counted(r.Rows, "row"), counted(r.Images, "image"))
	if len(r.Findings) == 0 {
		text.WriteString("no faults\n")
	} else {
		fmt.Fprintf(&text, "%s, %s\n%s", counted(len(r.Findings), "fault"), counted(r.BadRows, "bad row"), counts)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
