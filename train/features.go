package train

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/fovea-vlm/fovea/internal/featurecache"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// worthCaching is the tower's share of a step from which its output is kept on disk.
// It is about 0.8 for SmolVLM-256M, and 0.02 for LLaVA-7B. SAM's is always kept.
const worthCaching = 0.15

// A featureStore gives views' frozen features, from the cache where it can.
type featureStore struct {
	variant *model.Variant
	cache   *featurecache.Cache
	// digests has those of the cached encoders' weights, by their settings.
	digests map[string][]byte
}

// A sight is a view made ready on the host for one encoder: its cached features, or else its pixels.
type sight struct {
	encoder  model.Encoder
	key      *featurecache.Key // nil if the encoder is not cached
	features []byte
	pixels   tensor.Stored
}

func openFeatures(v *model.Variant, samples []*sample, cacheGB float64, ranks int, log io.Writer) *featureStore {
	f := &featureStore{variant: v, digests: map[string][]byte{}}
	if cacheGB == 0 {
		return f
	}
	var wanted []featurecache.Key
	want := func(encoder model.Encoder, shown view) {
		if f.digests[encoder.Settings] == nil {
			f.digests[encoder.Settings] = encoder.Digest()
		}
		wanted = append(wanted, *f.key(encoder, shown))
	}
	cachesTower := v.TowerShare() >= worthCaching
	for _, s := range samples {
		for i, shown := range s.views {
			if cachesTower {
				want(v.Encoder(shown.View), shown)
			}
			if i == 0 && len(s.outlined) > 0 && v.Masks.SAM != nil {
				want(v.MaskEncoder(shown.View), shown)
			}
		}
	}
	if wanted == nil {
		return f
	}
	root, err := os.UserCacheDir()
	if err == nil {
		f.cache, err = featurecache.Open(filepath.Join(root, "fovea", "features"), int64(cacheGB*1e9), ranks, wanted)
	}
	if err != nil {
		fmt.Fprintf(log, "Note: image features are not cached: %v\n", err)
		clear(f.digests)
	}
	return f
}

func (f *featureStore) key(encoder model.Encoder, shown view) *featurecache.Key {
	weights, cached := f.digests[encoder.Settings]
	if !cached {
		return nil
	}
	return new(featurecache.Key(sha256.Sum256(slices.Concat(shown.digest[:], weights, []byte(encoder.Settings)))))
}

func (f *featureStore) find(s sight) []byte {
	if s.key == nil {
		return nil
	}
	return f.cache.Get(*s.key)
}

// prepare does the host's part of the work, on any goroutine.
func (f *featureStore) prepare(encoder model.Encoder, shown view) (sight, error) {
	s := sight{encoder: encoder, key: f.key(encoder, shown)}
	if s.features = f.find(s); s.features != nil {
		return s, nil
	}
	img, err := shown.photo.decode()
	if err == nil {
		s.pixels = encoder.Pixels(shown.Cut(img))
	}
	return s, err
}

// features does the device's part.
func (f *featureStore) features(s sight) tensor.Tensor {
	d, dtype := f.variant.Device, f.variant.DType
	if s.features == nil {
		s.features = f.find(s) // an earlier pack may have encoded it since
	}
	if s.features != nil {
		tiles := len(s.features) / (s.encoder.Patches * s.encoder.Width * dtype.Size())
		return d.Load(tensor.StoreBytes(s.features, dtype, tiles, s.encoder.Patches, s.encoder.Width), dtype)
	}
	features := s.encoder.Encode(s.pixels)
	if s.key != nil {
		f.cache.Put(*s.key, features.Store().Data)
	}
	return features
}
