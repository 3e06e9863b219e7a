package picture

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// frame returns a likeness of a grey scene, in which a few traits have moved by up to spread.
func frame(random *rand.Rand, traits, spread int) (l Likeness) {
	for i := range l {
		l[i] = 128
	}
	l[leewayByte] = uint8(2 + random.IntN(8))
	for i := range traits {
		l[aspectByte+i*(len(l)-2)/max(traits-1, 1)] += uint8(random.IntN(2*spread+1) - spread)
	}
	return l
}

func TestFindAgreesWithComparingAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		traits, spread := rapid.IntRange(0, 5).Draw(t, "traits"), rapid.IntRange(0, 127).Draw(t, "spread")
		var index LookAlikes
		var all []Likeness
		for i := range 300 {
			l := frame(random, traits, spread)
			if random.IntN(20) == 0 {
				l = Likeness{}
			}
			var want []int
			for j := range all {
				if all[j].Matches(&l) {
					want = append(want, j)
				}
			}
			got := index.Find(l)
			among := slices.DeleteFunc(slices.Clone(want), func(j int) bool { return !slices.Contains(got, j) })
			if len(got) != min(len(want), MaxLookAlikes) || !slices.Equal(got, among) {
				t.Fatalf("Find = %v, want %v", got, want)
			}
			if all = append(all, l); index.Add(l) != i {
				t.Fatalf("entry %d has another index", i)
			}
		}
	})
}

// compared counts the entries in the leaves whose bounds do not rule l out.
func (b *branch) compared(l *Likeness) int {
	switch {
	case !b.mayMatch(l):
		return 0
	case b.isLeaf():
		return len(b.entries)
	}
	return b.halves[0].compared(l) + b.halves[1].compared(l)
}

func TestACrowdIsRuledOutAtOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var index LookAlikes
	for range 5000 {
		index.Add(frame(random, 100, 1))
		index.Add(frame(random, 100, 100))
	}
	visitor := frame(random, 100, 1)
	visitor[firstCell+70] += 30
	if compared := index.root.compared(&visitor); compared > 250 {
		t.Errorf("%d of 10,000 entries are compared", compared)
	}
}
