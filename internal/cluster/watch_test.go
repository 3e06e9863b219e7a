package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

// A board is a store in memory, for tests on synctest's clock. Package tensor tests real processes on a real store.
type board struct {
	lock   sync.Mutex
	pulses [][]byte
	frozen map[int]bool // ranks whose pulse no longer changes
}

type seat struct {
	*board
	rank int
}

func (s seat) Exchange(pulse []byte) ([][]byte, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if !s.frozen[s.rank] {
		s.pulses[s.rank] = pulse
	}
	return slices.Clone(s.pulses), nil
}

func (seat) Close() {}

func newBoard(ranks int) *board { return &board{pulses: make([][]byte, ranks), frozen: map[int]bool{}} }

const timeout = 30 * time.Minute

// run does a job on the board, whose ranks arrive a second apart.
func (b *board) run(rank func(w *Watch, attempt string)) {
	var ranks sync.WaitGroup
	for i := range slices.Backward(make([]int, len(b.pulses))) {
		time.Sleep(time.Second)
		ranks.Go(func() {
			w := NewWatch(Place{Rank: i, Size: cap(b.pulses)}, timeout, func() (Store, error) { return seat{b, i}, nil })
			defer w.Leave()
			rank(w, testkit.Must(w.Meet(context.Background())))
		})
	}
	ranks.Wait()
}

func never(chan<- error) {}

func TestAFrozenRankIsNoticedWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBoard(3)
		b.run(func(w *Watch, _ string) {
			time.Sleep(time.Second)
			began := time.Now()
			b.lock.Lock()
			b.frozen[1] = true
			b.lock.Unlock()
			testkit.Mentions(t, w.Await(t.Context(), never), "rank 1 froze")
			if waited := time.Since(began); waited > time.Minute || waited < 30*time.Second {
				t.Errorf("noticed after %v", waited)
			}
		})
	})
}

func TestARestartIgnoresWhatTheLastAttemptLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, attempts := newBoard(2), make(chan string, 4)
		for _, cause := range []string{"cable", "switch"} {
			b.run(func(w *Watch, attempt string) {
				attempts <- attempt
				err := w.Await(t.Context(), func(done chan<- error) { done <- errors.New(cause) })
				testkit.Mentions(t, err, "cannot communicate: "+cause)
			})
		}
		if a, b, c, d := <-attempts, <-attempts, <-attempts, <-attempts; a != b || b == c || c != d {
			t.Errorf("two attempts of two ranks were named %q, %q, %q and %q", a, b, c, d)
		}
	})
}

func TestARankMayLeaveWhileOthersFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newBoard(2).run(func(w *Watch, _ string) {
			testkit.Check(w.Await(t.Context(), func(done chan<- error) {
				time.AfterFunc(time.Duration(w.place.Rank)*2*time.Minute, func() { done <- nil })
			}))
		})
	})
}

func TestAnInterruptedWaitReleasesTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		newBoard(2).run(func(w *Watch, _ string) {
			ctx, stop := context.WithTimeout(t.Context(), time.Duration(1+9*w.place.Rank)*time.Second)
			defer stop()
			testkit.Mentions(t, w.Await(ctx, never), []string{"deadline exceeded", "rank 0 left"}[w.place.Rank])
		})
	})
}
