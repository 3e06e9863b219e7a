// Package progress reports how far a long job has come and how much time is left.
//
// A terminal gets a bar that is redrawn in place. Any other writer, such as a log file, gets
// an occasional plain line.
package progress

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// The least time between two reports.
const (
	terminalInterval = 100 * time.Millisecond
	logInterval      = 10 * time.Second
)

// The columns of a terminal that the bar takes, alone and with its percentage and margins.
const (
	barWidth   = 10
	gaugeWidth = barWidth + 12
)

// Bar tracks one job. It is safe for concurrent use.
type Bar struct {
	title  string
	total  int64
	format func(count int64) string

	mu          sync.Mutex
	out         io.Writer                // nil when silent or closed
	drawn       *progressbar.ProgressBar // nil unless out is a terminal
	columns     func() int               // the terminal's width, or 0 if unknown
	done        int64
	skipped     int64 // the part of done that took no time
	description string
	started     time.Time
	nextReport  time.Time
}

// New starts a bar that counts items. A nil writer is silent, and a total of zero means unknown.
func New(w io.Writer, title string, total int64) *Bar {
	return start(w, title, total, humanize.Comma)
}

// NewBytes is like [New], but shows its counts as sizes.
func NewBytes(w io.Writer, title string, total int64) *Bar {
	return start(w, title, total, func(count int64) string { return humanize.Bytes(uint64(max(count, 0))) })
}

func start(w io.Writer, title string, total int64, format func(int64) string) *Bar {
	now := time.Now()
	b := &Bar{title: title, total: max(total, 0), format: format, out: w, started: now, nextReport: now.Add(logInterval)}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		b.drawInPlace(func() int {
			columns, _, _ := term.GetSize(int(file.Fd()))
			return columns
		})
	}
	return b
}

// drawInPlace switches from plain lines to a bar, on a terminal whose width columns reports.
func (b *Bar) drawInPlace(columns func() int) {
	b.columns = columns
	const spinner = -1 // the library's length for a job of unknown size
	b.drawn = progressbar.NewOptions64(cmp.Or(b.total, spinner),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetWriter(b.out),
		progressbar.OptionSetWidth(barWidth),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetElapsedTime(false),
		progressbar.OptionShowDescriptionAtLineEnd(),
	)
	b.report(b.started)
}

// Add counts work that has just been done.
func (b *Bar) Add(n int64) {
	b.update(func() { b.done += n })
}

// Skip counts work that was done earlier, as by an interrupted run. It does not enter the speed
// from which the time left is estimated.
func (b *Bar) Skip(n int64) {
	b.update(func() {
		b.done += n
		b.skipped += n
	})
}

// Describe replaces the text shown at the end of the line.
func (b *Bar) Describe(text string) {
	b.update(func() { b.description = text })
}

// Close prints the last report. Later calls on the bar print nothing.
func (b *Bar) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.out == nil {
		return
	}
	b.show("took " + time.Since(b.started).Round(time.Second).String())
	if b.drawn != nil {
		fmt.Fprintln(b.out)
	}
	b.out = nil
}

func (b *Bar) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	if now := time.Now(); b.out != nil && !now.Before(b.nextReport) {
		b.report(now)
	}
}

func (b *Bar) report(now time.Time) {
	b.nextReport = now.Add(logInterval)
	if b.drawn != nil {
		b.nextReport = now.Add(terminalInterval)
	}
	b.show(b.timeLeft(now))
}

// timeLeft extrapolates the mean speed so far. It is empty while there is nothing to go by.
func (b *Bar) timeLeft(now time.Time) string {
	worked, remaining := b.done-b.skipped, b.total-b.done
	if worked <= 0 || remaining <= 0 {
		return ""
	}
	left := time.Duration(float64(now.Sub(b.started)) * float64(remaining) / float64(worked))
	return left.Round(time.Second).String() + " left"
}

func (b *Bar) show(timing string) {
	count := b.format(b.done)
	if b.total > 0 {
		count += "/" + b.format(b.total)
	}
	parts := slices.DeleteFunc([]string{count, timing, b.description}, func(part string) bool { return part == "" })
	line := strings.Map(blankControl, b.title+": "+strings.Join(parts, ", "))
	if b.drawn == nil {
		fmt.Fprintln(b.out, line)
		return
	}
	// A line that wraps cannot be redrawn.
	if room := b.columns() - gaugeWidth; room > 0 {
		line = fmt.Sprintf("%.*s", room, line)
	}
	_ = b.drawn.Set64(min(b.done, b.total)) // a failure to draw must not stop the job
	b.drawn.Describe(line)
}

func blankControl(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}
