package dataset

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"
)

// splitSample is how many of the sources' first images decide where the splits part.
const splitSample = 2000

// A digest identifies content, whatever file or record holds it.
type digest = [sha256.Size]byte

// rank puts content in a random order that only the seed decides.
func rank(content digest, seed uint64) digest {
	return sha256.Sum256(binary.LittleEndian.AppendUint64(content[:], seed))
}

func compareRanks(a, b digest) int { return bytes.Compare(a[:], b[:]) }

// valCount returns how many of some items go to val. A share between 0 and 1 leaves neither split
// empty if it can.
func valCount(items int, valShare float64) int {
	count := int(math.Round(valShare * float64(items)))
	if valShare > 0 && valShare < 1 && items > 0 {
		return min(max(count, 1), items-1)
	}
	return count
}

// assignSplits gives each item a split, and equal digests the same one. The val split takes its
// share of the distinct digests, by rank.
func assignSplits(digests []digest, valShare float64, seed uint64) []Split {
	ranks := make([]digest, len(digests))
	splitOf := map[digest]Split{}
	for i, content := range digests {
		ranks[i] = rank(content, seed)
		splitOf[ranks[i]] = Train
	}
	ranked := slices.SortedFunc(maps.Keys(splitOf), compareRanks)
	for _, key := range ranked[:valCount(len(ranked), valShare)] {
		splitOf[key] = Val
	}

	assigned := make([]Split, len(ranks))
	for i, key := range ranks {
		assigned[i] = splitOf[key]
	}
	return assigned
}

// A splitter gives an image its split. It depends on the sources, the seed and the val share alone,
// so all builders agree, whichever images they choose.
type splitter func(content digest) Split

// newSplitter finds the rank below which the val share of a fixed sample of the images lies.
func (j *job) newSplitter(ctx context.Context, entries []*entry) (splitter, error) {
	switch j.ValShare {
	case 0:
		return func(digest) Split { return Train }, nil
	case 1:
		return func(digest) Split { return Val }, nil
	}
	sample := map[digest]*entry{}
	for _, e := range entries {
		if len(sample) == splitSample || ctx.Err() != nil {
			break
		}
		if len(e.Instances) == 0 && len(e.Queries) == 0 {
			continue
		}
		if content, ok := j.contentOf(e.ImageFile); ok {
			sample[rank(j.splitKey(e, content), j.Seed)] = e
		}
	}
	ranked := slices.SortedFunc(maps.Keys(sample), compareRanks)
	// Trimming bad images off both ends leaves a sound one in each split.
	isBad := func(key digest) bool {
		_, problem := newPhoto(sample[key], j.checkFile(sample[key].ImageFile))
		return problem != nil && ctx.Err() == nil
	}
	for len(ranked) > 0 && isBad(ranked[0]) {
		ranked = ranked[1:]
	}
	for len(ranked) > 1 && isBad(ranked[len(ranked)-1]) {
		ranked = ranked[:len(ranked)-1]
	}
	var firstInTrain digest
	if len(ranked) > 1 {
		firstInTrain = ranked[valCount(len(ranked), j.ValShare)]
	}
	return func(content digest) Split {
		if compareRanks(rank(content, j.Seed), firstInTrain) < 0 {
			return Val
		}
		return Train
	}, ctx.Err()
}

// splitKey returns the content that draws an entry's split: that of the first source to have its image.
func (j *job) splitKey(e *entry, own digest) digest {
	if e.first.ImageFile != e.ImageFile {
		if content, ok := j.contentOf(e.first.ImageFile); ok {
			return content
		}
	}
	return own
}
