package engine

import (
	"crypto/sha256"
	"fmt"
	"image"
	"slices"
	"sync"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// seenBytes bounds the host memory of [seenImages]. A view takes 2 to 4 MB.
const seenBytes = 64 << 20

// seenImages keeps the features of the latest views, so that each is encoded once for all adapters and questions.
type seenImages struct {
	sync.Mutex
	sights []sight // the latest first
}

// A sight is a view made ready on the host: its features, or else its pixels.
type sight struct {
	key              [sha256.Size]byte
	encoder          model.Encoder
	features, pixels tensor.Stored
}

// prepare does the host's part of the work, on any goroutine.
func (s *seenImages) prepare(encoder model.Encoder, img image.Image) sight {
	ready := sight{key: digest(encoder.Settings, img), encoder: encoder}
	if ready.features = s.find(ready.key); ready.features.Data == nil {
		ready.pixels = encoder.Pixels(img)
	}
	return ready
}

// features does the device's part.
func (s *seenImages) features(d *tensor.Device, ready sight) (features tensor.Tensor) {
	if ready.features.Data == nil {
		features = ready.encoder.Encode(ready.pixels)
		ready.features, ready.pixels = features.Store(), tensor.Stored{}
	} else {
		dtype, _ := tensor.DTypeOf(ready.features)
		features = d.Load(ready.features, dtype)
	}
	s.keep(ready)
	return features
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
