package train

import (
	"iter"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A loadedPack is a pack whose views and masks are ready for the device.
type loadedPack struct {
	*pack
	sights    []sight // of each view, for the tower
	samSights []sight // and for SAM, where masks are drawn on it
	masks     []loadedMask
	batch     []*sample // that it is a part of
	number    int       // among the rank's packs of that batch
	endsBatch bool
}

// load yields a share of the batches' packs in order. While the caller computes on one, later ones are
// tokenized and their images decoded, on all cores.
func (t *trainer) load(batches iter.Seq[[]*sample], own share) iter.Seq2[loadedPack, error] {
	return func(yield func(loadedPack, error) bool) {
		ahead := make(chan func() (loadedPack, error), max(1, runtime.GOMAXPROCS(0)/2))
		stop := make(chan struct{})
		var producer sync.WaitGroup
		defer producer.Wait()
		defer close(stop)
		producer.Go(func() {
			defer close(ahead)
			for wait := range t.startPacks(batches, own) {
				select {
				case ahead <- wait:
				case <-stop:
					return
				}
			}
		})
		for wait := range ahead {
			if !yield(wait()) {
				return
			}
		}
	}
}

// startPacks begins loading each pack in turn, and yields a function that waits for it.
func (t *trainer) startPacks(batches iter.Seq[[]*sample], own share) iter.Seq[func() (loadedPack, error)] {
	return func(yield func(func() (loadedPack, error)) bool) {
		for batch := range batches {
			packs, err := packBatch(batch, t.variant, t.plan.MicroBatchTokens, own)
			if err != nil {
				yield(func() (loadedPack, error) { return loadedPack{}, err })
				return
			}
			if len(packs) == 0 { // the rank must still end the batch
				packs = []*pack{{}}
			}
			for i, p := range packs {
				if !yield(t.startPack(loadedPack{pack: p, batch: batch, number: i, endsBatch: i == len(packs)-1})) {
					return
				}
			}
		}
	}
}

func (t *trainer) startPack(p loadedPack) (wait func() (loadedPack, error)) {
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	p.sights, p.samSights, p.masks = make([]sight, len(p.views)), make([]sight, len(p.views)), make([]loadedMask, len(p.maskTargets))
	for i, shown := range p.views {
		workers.Go(func() (err error) {
			p.sights[i], err = t.features.prepare(t.variant.Encoder(shown.View), shown)
			return err
		})
		if slices.ContainsFunc(p.maskTargets, func(m maskTarget) bool { return m.view == i }) && t.variant.Masks.SAM != nil {
			workers.Go(func() (err error) {
				p.samSights[i], err = t.features.prepare(t.variant.MaskEncoder(shown.View), shown)
				return err
			})
		}
	}
	for i, m := range p.maskTargets {
		workers.Go(func() error {
			p.masks[i] = m.load(p.views[m.view].Rect)
			return nil
		})
	}
	return func() (loadedPack, error) { return p, workers.Wait() }
}
