package engine

import (
	"context"
	"crypto/sha256"
	"errors"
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

// A sight is a view's features, on the host.
type sight struct {
	key      [sha256.Size]byte
	features tensor.Stored
}

// see returns an image's features, and the device's time. Of the requests that want them at once, the first does the work.
func (s *seenImages) see(ctx context.Context, r *replica, encoder model.Encoder, img image.Image) (seen sight, took time.Duration, err error) {
	seen.key = digest(encoder.Settings, img)
	for {
		shared, err, _ := s.encoding.Do(string(seen.key[:]), func() (_ any, err error) {
			if seen.features = s.find(seen.key); seen.features.Data == nil {
				seen.features, took, err = r.encode(ctx, encoder, img)
			}
			if err == nil {
				s.keep(seen)
			}
			return seen, err
		})
		if firstGaveUp := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded); !firstGaveUp || ctx.Err() != nil {
			return shared.(sight), took, err
		}
	}
}

// encode prepares an image on the host, and runs an encoder on it.
func (r *replica) encode(ctx context.Context, encoder model.Encoder, img image.Image) (features tensor.Stored, took time.Duration, err error) {
	if err := r.encoding.Acquire(ctx, 1); err != nil {
		return features, 0, err
	}
	defer r.encoding.Release(1)
	pixels := encoder.Pixels(img)
	took, err = r.model.Device.Infer(func() {
		tensor.Check(ctx.Err())
		features = encoder.Encode(pixels).Store()
	})
	return features, took, err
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
		if known.key == latest.key {
			return true
		}
		size += len(known.features.Data)
		return size > seenBytes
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
