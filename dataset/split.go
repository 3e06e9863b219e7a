package dataset

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"
)

// A digest identifies content, whatever file or record holds it.
type digest = [sha256.Size]byte

// assignSplits gives each item a split, and equal digests the same one. The val split takes its
// share of the distinct digests, and a share between 0 and 1 leaves neither split empty if it can.
//
// The choice ranks digests by a seeded hash, so it barely changes when items come or go.
func assignSplits(digests []digest, valShare float64, seed uint64) []Split {
	keys := make([]digest, len(digests))
	splitOf := map[digest]Split{}
	for i, content := range digests {
		keys[i] = sha256.Sum256(binary.LittleEndian.AppendUint64(content[:], seed))
		splitOf[keys[i]] = Train
	}
	ranked := slices.SortedFunc(maps.Keys(splitOf), func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
	count := int(math.Round(valShare * float64(len(ranked))))
	if valShare > 0 && valShare < 1 && len(ranked) > 0 {
		count = min(max(count, 1), len(ranked)-1)
	}
	for _, key := range ranked[:count] {
		splitOf[key] = Val
	}

	assigned := make([]Split, len(keys))
	for i, key := range keys {
		assigned[i] = splitOf[key]
	}
	return assigned
}
