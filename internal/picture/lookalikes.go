package picture

import (
	"math"
	"slices"
)

const (
	// MaxLookAlikes is the most matches that [LookAlikes.Find] returns.
	MaxLookAlikes = 16

	leafSize = 2 * MaxLookAlikes
)

// LookAlikes is an index of likenesses. Its zero value is empty. Calls of Find may run at the same
// time, but not beside Add.
type LookAlikes struct {
	count int
	root  *branch
}

// Add takes in a likeness, even a zero one, and returns the number of those added before it.
func (a *LookAlikes) Add(l Likeness) (index int) {
	index = a.count
	a.count++
	switch e := (entry{l, index}); {
	case l.isZero():
	case a.root == nil:
		a.root = newLeaf([]entry{e})
	default:
		a.root.add(&e)
	}
	return index
}

// Find returns the indices of the likenesses that match l, in ascending order. If there are more
// than [MaxLookAlikes], it returns that many of them.
func (a *LookAlikes) Find(l Likeness) []int {
	if a.root == nil || l.isZero() {
		return nil
	}
	found := a.root.find(&l, nil)
	slices.Sort(found)
	return found
}

type entry struct {
	Likeness
	index int
}

// A branch is part of a k-d tree. It is a leaf with entries, or has two halves. As it knows the
// bounds of all it holds, one comparison rules out a whole crowd of frames from a fixed camera.
type branch struct {
	low, high Likeness // the least and greatest value of each byte
	entries   []entry

	// The first half holds the entries whose byte at axis is pivot or less.
	halves [2]*branch
	axis   int
	pivot  uint8
}

func newLeaf(entries []entry) *branch {
	b := &branch{low: entries[0].Likeness, high: entries[0].Likeness, entries: entries}
	for i := range entries {
		b.widen(&entries[i].Likeness)
	}
	return b
}

func (b *branch) isLeaf() bool { return b.halves[0] == nil }

// side returns the half in which l belongs.
func (b *branch) side(l *Likeness) int {
	if l[b.axis] <= b.pivot {
		return 0
	}
	return 1
}

// widen makes the bounds hold l, and reports whether they had to grow.
func (b *branch) widen(l *Likeness) (grew bool) {
	for i, value := range l {
		if value < b.low[i] || value > b.high[i] {
			b.low[i], b.high[i], grew = min(b.low[i], value), max(b.high[i], value), true
		}
	}
	return grew
}

// add reports whether b's bounds grew. If they did not, nor do those of the branches above it.
func (b *branch) add(e *entry) (grew bool) {
	if !b.isLeaf() {
		return b.halves[b.side(&e.Likeness)].add(e) && b.widen(&e.Likeness)
	}
	grew = b.widen(&e.Likeness)
	if len(b.entries) < leafSize {
		b.entries = append(b.entries, *e)
	} else if b.low != b.high { // or else e is one more copy than a search could ever return
		b.split(append(b.entries, *e))
	}
	return grew
}

// split turns a leaf into two, across the byte that varies most.
func (b *branch) split(entries []entry) {
	for i := range b.low {
		if b.high[i]-b.low[i] > b.high[b.axis]-b.low[b.axis] {
			b.axis = i
		}
	}
	b.pivot = b.clearestCut(entries)
	var sides [2][]entry
	for _, e := range entries {
		side := b.side(&e.Likeness)
		sides[side] = append(sides[side], e)
	}
	b.entries, b.halves = nil, [2]*branch{newLeaf(sides[0]), newLeaf(sides[1])}
}

// clearestCut returns the pivot, in the middle half of the axis, that is furthest from any entry.
// The very middle might run through a crowd, and spread it over the tree.
func (b *branch) clearestCut(entries []entry) (pivot uint8) {
	margin, widest := (b.high[b.axis]-b.low[b.axis])/4, 0.0
	for cut := b.low[b.axis] + margin; cut < b.high[b.axis]-margin; cut++ {
		clearance := math.Inf(1)
		for i := range entries {
			clearance = min(clearance, math.Abs(float64(cut)+0.5-float64(entries[i].Likeness[b.axis])))
		}
		if clearance > widest {
			pivot, widest = cut, clearance
		}
	}
	return pivot
}

// find appends the indices of l's matches to found, until it is full.
func (b *branch) find(l *Likeness, found []int) []int {
	if !b.isLeaf() {
		near := b.side(l)
		found = b.halves[near].find(l, found)
		if far := b.halves[1-near]; len(found) < MaxLookAlikes && far.mayMatch(l) {
			return far.find(l, found)
		}
		return found
	}
	for i := range b.entries {
		if e := &b.entries[i]; len(found) < MaxLookAlikes && e.Matches(l) {
			found = append(found, e.index)
		}
	}
	return found
}

func (b *branch) mayMatch(l *Likeness) bool {
	leeway := int(l[leewayByte]) + int(b.high[leewayByte])
	for i := aspectByte; i < len(l); i++ {
		if int(l[i])+leeway < int(b.low[i]) || int(l[i])-leeway > int(b.high[i]) {
			return false
		}
	}
	return true
}
