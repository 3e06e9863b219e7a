package cluster

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// A wait is how one [Watch.Await] has gone so far.
type wait struct {
	beats       int
	broken      error // what the transport said, which seldom names the right rank
	brokenBeats int
}

// judge is called on each beat of a wait, and returns an error once the wait is hopeless.
func (w *Watch) judge(progress *wait) error {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.store.beats++
	progress.beats++
	if progress.broken != nil {
		progress.brokenBeats++
	}
	if err := w.verdict(); err != nil {
		return err
	}
	w.own.Verdict = w.blame(*progress)
	return w.verdict()
}

// verdict returns why this rank has given up. It takes over another's reason, so that all name the same rank.
func (w *Watch) verdict() error {
	for _, p := range w.peers {
		w.own.Verdict = cmp.Or(w.own.Verdict, p.Verdict)
	}
	if w.own.Verdict == "" {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrRankLost, w.own.Verdict)
}

// blame says who is at fault, or nothing if the wait may yet end well.
func (w *Watch) blame(progress wait) string {
	behind := func(p peer) bool { return p.Reached < w.own.Reached }
	if left := w.ranks(func(p peer) bool { return p.Left && behind(p) }); left != "" {
		return left + " left the job early"
	}
	silent := func(s silence) bool {
		return !s.since.IsZero() && s.beats >= suspectBeats && (progress.broken != nil || time.Since(s.since) >= w.patience)
	}
	symptom := fmt.Sprintf(" froze or died: no sign of life for %v", w.patience)
	if progress.broken != nil {
		symptom = " died"
	}
	switch {
	case w.peers[0].Left: // and rightly took the store along
	case w.storeErr != nil && w.place.HostsStore():
		return fmt.Sprintf("rank 0 cannot host the store: %v", w.storeErr)
	case w.storeErr != nil:
		return "rank 0 died, or its machine cannot be reached"
	case silent(w.store):
		return "rank 0" + symptom
	}
	if gone := w.ranks(func(p peer) bool { return !p.Left && silent(p.silence) }); gone != "" {
		return gone + symptom
	}
	if progress.brokenBeats > suspectBeats+leaveBeats {
		return fmt.Sprintf("rank %d cannot communicate: %v", w.place.Rank, progress.broken)
	}
	if progress.broken != nil || time.Duration(progress.beats)*w.beat < w.timeout {
		return ""
	}

	if w.store.since.IsZero() {
		return fmt.Sprintf("rank 0 did not join within %v: nothing answers at %s port %d", w.timeout, w.place.Host, w.place.Port)
	}
	if absent := w.ranks(func(p peer) bool { return !p.joined() }); absent != "" {
		return fmt.Sprintf("%s did not join within %v", absent, w.timeout)
	}
	if late := w.ranks(behind); late != "" {
		return fmt.Sprintf("%s, though alive, kept the others waiting for %v", late, w.timeout)
	}
	return fmt.Sprintf("rank %d got no answer for %v though no rank is behind it: check the network", w.place.Rank, w.timeout)
}

// ranks names those that match, if any do.
func (w *Watch) ranks(match func(peer) bool) string {
	var ranks []int
	for rank, p := range w.peers {
		if match(p) {
			ranks = append(ranks, rank)
		}
	}
	return nameRanks(ranks)
}

// nameRanks spells out each as "rank N", so that a search of a log finds it.
func nameRanks(ranks []int) string {
	const most = 8
	var names []string
	for _, rank := range ranks[:min(most, len(ranks))] {
		names = append(names, fmt.Sprint("rank ", rank))
	}
	if len(ranks) > most {
		names = append(names, fmt.Sprint(len(ranks)-most, " more"))
	}
	return strings.Join(names, " and ")
}
