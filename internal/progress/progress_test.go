package progress

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func wantLines(t *testing.T, log *strings.Builder, want ...string) {
	t.Helper()
	if diff := cmp.Diff(strings.Join(want, "\n")+"\n", log.String()); diff != "" {
		t.Error(diff)
	}
}

func TestLogGetsALineEveryTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		bar := New(&log, "Training", 25)
		bar.Describe("loss\r\n1.5\x1b")
		for range 25 {
			time.Sleep(time.Second)
			bar.Add(1)
		}
		bar.Close()
		wantLines(t, &log,
			"Training: 10/25, 15s left, loss  1.5 ",
			"Training: 20/25, 5s left, loss  1.5 ",
			"Training: 25/25, took 25s, loss  1.5 ")
	})
}

func TestSkippedWorkDoesNotCountAsSpeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		bar := NewBytes(&log, "Downloading", 100e6)
		bar.Skip(80e6)
		time.Sleep(10 * time.Second)
		bar.Add(2e6)
		wantLines(t, &log, "Downloading: 82 MB/100 MB, 1m30s left")
	})
}

func TestConcurrentWorkWithNoTotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		bar := New(&log, "Reading", 0)
		var workers sync.WaitGroup
		for range 8 {
			workers.Go(func() {
				for range 500 {
					bar.Add(1)
				}
			})
		}
		workers.Wait()
		bar.Close()

		time.Sleep(time.Minute)
		bar.Add(1)
		bar.Close()
		wantLines(t, &log, "Reading: 4,000, took 0s")
	})
}

func TestNilWriterOnlyCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bar := New(nil, "Quiet", 3)
		time.Sleep(time.Minute)
		bar.Skip(1)
		bar.Add(2)
		bar.Close()
		if bar.done != 3 {
			t.Errorf("counted %d, want 3", bar.done)
		}
	})
}

func TestTerminalIsRedrawnInPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		bar := New(&screen, "Training", 4)
		const columns = 60
		bar.drawInPlace(func() int { return columns })
		bar.Describe(strings.Repeat("long ", 30))
		time.Sleep(time.Second)
		bar.Add(1)
		if text := screen.String(); !strings.Contains(text, "Training: 1/4, 3s left") || strings.Contains(text, "\n") {
			t.Errorf("while running, the screen shows %q", text)
		}
		bar.Add(3)
		bar.Close()
		last := screen.String()[strings.LastIndex(screen.String(), "\r"):]
		if !strings.Contains(last, "100%") || !strings.Contains(last, "Training: 4/4, took 1s") || !strings.HasSuffix(last, "\n") {
			t.Errorf("at the end, the screen shows %q", last)
		}
		for line := range strings.SplitSeq(screen.String(), "\r") {
			if len([]rune(line)) > columns {
				t.Errorf("%q would wrap", line)
			}
		}
	})
}

func TestTerminalShowsNoPercentageWithoutATotal(t *testing.T) {
	var screen strings.Builder
	bar := New(&screen, "Reading", 0)
	bar.drawInPlace(func() int { return 0 })
	bar.Add(7)
	bar.Close()
	if text := screen.String(); !strings.Contains(text, "Reading: 7, took") || strings.Contains(text, "%") {
		t.Errorf("the screen shows %q", text)
	}
}
