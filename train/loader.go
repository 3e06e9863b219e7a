package train

import (
	"iter"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A loadedPack is a pack whose photos are ready for the device.
type loadedPack struct {
	*pack
	views     []view
	batch     []*sample // that it is a part of
	endsBatch bool
}

// load yields the batches' packs in order. While the caller computes on one, later ones are
// tokenized and their images decoded, on all cores.
func (t *trainer) load(batches iter.Seq[[]*sample]) iter.Seq2[loadedPack, error] {
	return func(yield func(loadedPack, error) bool) {
		ahead := make(chan func() (loadedPack, error), max(1, runtime.GOMAXPROCS(0)/2))
		stop := make(chan struct{})
		var producer sync.WaitGroup
		defer producer.Wait()
		defer close(stop)
		producer.Go(func() {
			defer close(ahead)
			for wait := range t.startPacks(batches) {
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
func (t *trainer) startPacks(batches iter.Seq[[]*sample]) iter.Seq[func() (loadedPack, error)] {
	return func(yield func(func() (loadedPack, error)) bool) {
		for batch := range batches {
			packs, err := packBatch(batch, t.model.Prompts, t.packTokens())
			if err != nil {
				yield(func() (loadedPack, error) { return loadedPack{}, err })
				return
			}
			for i, p := range packs {
				loaded := loadedPack{p, make([]view, len(p.photos)), batch, i == len(packs)-1}
				var workers errgroup.Group
				workers.SetLimit(runtime.GOMAXPROCS(0))
				for j, photo := range p.photos {
					workers.Go(func() (err error) {
						loaded.views[j], err = t.tower.prepare(photo)
						return err
					})
				}
				if !yield(func() (loadedPack, error) { return loaded, workers.Wait() }) {
					return
				}
			}
		}
	}
}

// packTokens is the size of a forward pass. On a CPU, twice as many save a tenth of the time and take a third more memory.
func (t *trainer) packTokens() int {
	switch {
	case t.MicroBatchTokens > 0:
		return t.MicroBatchTokens
	case t.model.Device.IsCPU():
		return 512
	default:
		return 2048
	}
}
