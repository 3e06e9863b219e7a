package engine

import (
	"crypto/sha256"
	"fmt"
	"image"
	"slices"
	"sync"
	"time"

	"github.com/disintegration/imaging"
	"golang.org/x/sync/singleflight"

	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// seenBytes bounds the host memory of [seenImages]. A view takes 2 to 4 MB.
const seenBytes = 64 << 20

// seenImages keeps the features of the latest views, so that each is encoded once for all adapters and questions.
type seenImages struct {
	sync.Mutex
	sights   []sight // the latest first
	encoding singleflight.Group
}

// A sight is a view made ready on the host: its features, or else its pixels.
type sight struct {
	key              [sha256.Size]byte
	encoder          model.Encoder
	features, pixels tensor.Stored
}

// prepare does the host's part of the work, on any goroutine.
func (s *seenImages) prepare(encoder model.Encoder, img image.Image) sight {
	return s.prepareAs(digest(encoder.Settings, img), encoder, img)
}

func (s *seenImages) prepareAs(key [sha256.Size]byte, encoder model.Encoder, img image.Image) sight {
	ready := sight{key: key, encoder: encoder}
	if ready.features = s.find(ready.key); ready.features.Data == nil {
		ready.pixels = encoder.Pixels(img)
	}
	return ready
}

// features does the device's part.
func (s *seenImages) features(d *tensor.Device, ready *sight) (features tensor.Tensor) {
	if ready.features.Data == nil {
		features = ready.encoder.Encode(ready.pixels)
		ready.features, ready.pixels = features.Store(), tensor.Stored{}
	} else {
		features = ready.load(d)
	}
	s.keep(*ready)
	return features
}

func (s sight) load(d *tensor.Device) tensor.Tensor {
	dtype, _ := tensor.DTypeOf(s.features)
	return d.Load(s.features, dtype)
}

// encode returns a sight that has its features, and the device's time. Of the requests that want one at once, the first does the work.
func (s *seenImages) encode(d *tensor.Device, encoder model.Encoder, img image.Image) (ready sight, took time.Duration, err error) {
	key := digest(encoder.Settings, img)
	shared, err, _ := s.encoding.Do(string(key[:]), func() (any, error) {
		ready := s.prepareAs(key, encoder, img)
		if ready.features.Data != nil {
			s.keep(ready)
			return ready, nil
		}
		err := d.Run(func() {
			started := time.Now()
			d.Infer(func() { s.features(d, &ready) })
			took = time.Since(started)
		})
		return ready, err
	})
	return shared.(sight), took, err
}

func (s *seenImages) find(key [sha256.Size]byte) tensor.Stored {
	s.Lock()
	defer s.Unlock()
	if i := slices.IndexFunc(s.sights, func(known sight) bool { return known.key == key }); i >= 0 {
		return s.sights[i].features
	}
	return tensor.Stored{}
}

func (s *seenImages) keep(latest sight) {
	s.Lock()
	defer s.Unlock()
	size := len(latest.features.Data)
	older := slices.DeleteFunc(s.sights, func(known sight) bool {
		size += len(known.features.Data)
		return known.key == latest.key || size > seenBytes
	})
	s.sights = slices.Insert(older, 0, latest)
}

func digest(settings string, img image.Image) [sha256.Size]byte {
	pixels, ok := img.(*image.NRGBA)
	if !ok {
		pixels = imaging.Clone(img)
	}
	hash, size := sha256.New(), pixels.Rect.Size()
	fmt.Fprintln(hash, settings, size)
	for y := range size.Y {
		hash.Write(pixels.Pix[y*pixels.Stride:][:4*size.X])
	}
	return [sha256.Size]byte(hash.Sum(nil))
}
