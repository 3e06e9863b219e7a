package train

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/fovea-vlm/fovea/internal/featurecache"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// worthCaching is the tower's share of a step from which its output is kept on disk.
// It is about 0.8 for SmolVLM-256M, and 0.02 for LLaVA-7B.
const worthCaching = 0.15

// A tower gives photos' frozen features, from the cache where it can.
type tower struct {
	model    *model.Model
	cache    *featurecache.Cache // nil where caching does not pay
	settings []byte              // all that decides features, apart from the photo
}

// A view is a photo made ready on the host: its cached features, or else its pixels.
type view struct {
	*photo
	features []byte
	pixels   tensor.Stored
}

func openTower(m *model.Model, photos []*photo, cacheGB float64, log io.Writer) *tower {
	t := &tower{model: m}
	if cacheGB == 0 || m.TowerShare() < worthCaching {
		return t
	}
	t.settings = fmt.Appendf(m.TowerDigest(), "%+v", m.Preprocessor)
	wanted := make([]featurecache.Key, len(photos))
	for i, p := range photos {
		wanted[i] = t.key(p)
	}
	root, err := os.UserCacheDir()
	if err == nil {
		t.cache, err = featurecache.Open(filepath.Join(root, "fovea", "features"), int64(cacheGB*1e9), wanted)
	}
	if err != nil {
		fmt.Fprintf(log, "Note: image features are not cached: %v\n", err)
	}
	return t
}

func (t *tower) key(p *photo) featurecache.Key {
	return sha256.Sum256(append(p.digest[:], t.settings...))
}

// prepare does the host's part of the work, on any goroutine.
func (t *tower) prepare(p *photo) (view, error) {
	if features := t.cache.Get(t.key(p)); features != nil {
		return view{photo: p, features: features}, nil
	}
	data, err := p.read()
	if err != nil {
		return view{}, err
	}
	if sha256.Sum256(data) != p.digest {
		return view{}, fmt.Errorf("%s has changed since the run began", p.name)
	}
	img, err := picture.Decode(data)
	if err != nil {
		return view{}, fmt.Errorf("%s: %w", p.name, err)
	}
	return view{photo: p, pixels: model.Pixels(t.model.Preprocessor, img)}, nil
}

// features does the device's part.
func (t *tower) features(v view) tensor.Tensor {
	m := t.model
	if v.features == nil {
		v.features = t.cache.Get(t.key(v.photo)) // an earlier pack may have encoded it since
	}
	if v.features != nil {
		return m.Device.Load(tensor.StoreBytes(v.features, m.DType, m.FeatureShape(v.tiles())...), m.DType)
	}
	features := m.Encode(nn.Adapter{}, v.pixels)
	if t.cache != nil {
		t.cache.Put(t.key(v.photo), features.Store().Data)
	}
	return features
}
