package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrRankLost is wrapped by the error of a job that cannot go on, which names the rank at fault.
var ErrRankLost = errors.New("lost a rank")

// Store is where the ranks leave their pulses. Its calls may block for ever.
type Store interface {
	// Exchange replaces this rank's pulse and returns every rank's, empty where there is none yet.
	Exchange(pulse []byte) ([][]byte, error)
	Close()
}

// A pulse is what a rank tells the others on each beat.
type pulse struct {
	Process string // random, since torchrun keeps the store when it restarts the ranks
	Beat    int
	Reached int    // the number of waits that it has begun
	Left    bool   // it will begin no more
	Verdict string // why it has given up
}

// A peer is what has been heard of a rank. Its pulse counts only once it has changed: the first may be an earlier process's.
type peer struct {
	pulse
	silence
	last []byte
}

func (p peer) joined() bool { return p.Process != "" }

// A silence is measured in our own beats too, so that a job that was suspended as a whole blames nobody.
type silence struct {
	since time.Time
	beats int
}

// These spans are in beats.
const (
	suspectBeats = 20 // a silence that explains a broken connection
	leaveBeats   = 10 // the time for a last pulse to reach everyone
	limitBeats   = 40 // the least that fit in the time limit
)

// Watch keeps track of which ranks are alive and how far each has come, so that a wait for the others never
// hangs and its failure names the rank at fault. All ranks must make the same waits, from one goroutine each.
type Watch struct {
	place                   Place
	timeout, beat, patience time.Duration // patience is the longest silence of a healthy rank
	met, stop               chan struct{}

	lock     sync.Mutex
	own      pulse
	peers    []peer  // by rank, ours included
	store    silence // since is zero until it has answered
	storeErr error
}

// NewWatch starts this rank's pulse. The timeout is how long a rank that is alive may keep the others waiting.
func NewWatch(place Place, timeout time.Duration, open func() (Store, error)) *Watch {
	limit := min(timeout, time.Minute)
	w := &Watch{
		place: place, timeout: timeout, patience: limit * 3 / 4,
		// Everyone reads everyone's pulse, so a large job beats more slowly.
		beat: max(time.Millisecond, min(time.Duration(100+2*place.Size)*time.Millisecond, limit/limitBeats)),
		met:  make(chan struct{}), stop: make(chan struct{}),
		own: pulse{Process: rand.Text()}, peers: make([]peer, place.Size),
	}
	go func() {
		err := w.keepBeating(open)
		w.lock.Lock()
		defer w.lock.Unlock()
		w.storeErr = err
	}()
	return w
}

func (w *Watch) keepBeating(open func() (Store, error)) error {
	store, err := open()
	if err != nil {
		return err
	}
	defer store.Close()
	meet := sync.OnceFunc(func() { close(w.met) })
	for beats := time.Tick(w.beat); ; {
		pulses, err := store.Exchange(w.nextPulse())
		if err != nil {
			return err
		}
		if w.hear(pulses) {
			meet()
		}
		select {
		case <-w.stop:
			return nil
		case <-beats:
		}
	}
}

func (w *Watch) nextPulse() []byte {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.own.Beat++
	encoded, _ := json.Marshal(w.own)
	return encoded
}

// hear takes in every rank's pulse, and reports whether all have joined.
func (w *Watch) hear(pulses [][]byte) (complete bool) {
	w.lock.Lock()
	defer w.lock.Unlock()
	first, now := w.store.since.IsZero(), silence{since: time.Now()}
	w.store, complete = now, true
	for rank, encoded := range pulses {
		p := &w.peers[rank]
		p.beats++
		if !first && !slices.Equal(encoded, p.last) && json.Unmarshal(encoded, &p.pulse) == nil {
			p.silence = now
		}
		p.last, complete = encoded, complete && p.joined()
	}
	return complete
}

// Meet waits until every rank has joined. It returns a name that they share, and that no earlier attempt had.
func (w *Watch) Meet(ctx context.Context) (string, error) {
	err := w.Await(ctx, func(done chan<- error) {
		go func() {
			select {
			case <-w.met:
				done <- nil
			case <-w.stop:
			}
		}()
	})
	w.lock.Lock()
	defer w.lock.Unlock()
	return w.peers[0].Process, err
}

// Await starts something that needs all the ranks, and waits for its outcome, or gives it up if a rank is lost.
// After one failure, nothing more is started.
func (w *Watch) Await(ctx context.Context, start func(done chan<- error)) error {
	if err := w.reach(1); err != nil {
		return err
	}
	done := make(chan error, 1)
	start(done)
	beats := time.NewTicker(w.beat)
	defer beats.Stop()
	var progress wait
	for {
		select {
		case progress.broken = <-done:
			if progress.broken == nil {
				return nil
			}
		case <-ctx.Done():
			return errors.Join(ctx.Err(), w.reach(-1))
		case <-beats.C:
			if err := w.judge(&progress); err != nil {
				return err
			}
		}
	}
}

// reach counts a wait as begun, or takes that back, unless there is a verdict.
func (w *Watch) reach(waits int) error {
	w.lock.Lock()
	defer w.lock.Unlock()
	err := w.verdict()
	if err == nil {
		w.own.Reached += waits
	}
	return err
}

// Leave tells the others that this rank is going, and ends its pulse. It takes ten beats at most.
//
// Ranks stay until all are done, since one that closes its sockets can cut off what it sent last. A rank that has
// given up stays the whole time, which lets the rank at fault end first and the launcher name it.
func (w *Watch) Leave() {
	defer close(w.stop)
	for range leaveBeats {
		w.lock.Lock()
		w.own.Left = true
		busy := slices.ContainsFunc(w.peers, func(p peer) bool { return p.joined() && !p.Left && p.Verdict == "" })
		stay := w.own.Verdict != "" || busy && w.storeErr == nil
		w.lock.Unlock()
		if !stay {
			return
		}
		time.Sleep(w.beat)
	}
}
