// Package scenes draws cartoon landscapes with COCO annotations, so that Fovea can be tried
// without downloading a dataset.
//
// Each scene has three large objects, and most have a tiny ball, kite or flower beside one of them.
package scenes

import (
	"bytes"
	"context"
	"fmt"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fovea-vlm/fovea/internal/staging"
)

// The limits of [Options].
const (
	MaxCount = 20_000
	MaxScale = 8
)

// Options say which scenes to draw.
type Options struct {
	Count int
	Seed  uint64
	// Scale, from 1, enlarges the 640x480 image and all in it but the tiny object, which so gets harder to see.
	Scale float64
}

const (
	annotationsName = "instances.json"
	imagesName      = "images"
	description     = "Cartoon scenes drawn by Fovea"
)

var categories = slices.Concat(landmarks, targets)

// Draw writes count scenes to dir/images, and their annotations to dir/instances.json.
// Earlier scenes in dir are replaced. A seed's first scenes are the same whatever the count.
func Draw(dir string, count int, seed uint64) error {
	return DrawContext(context.Background(), dir, count, seed)
}

// DrawContext is [Draw] that stops, and leaves dir as it was, when ctx ends.
func DrawContext(ctx context.Context, dir string, count int, seed uint64) error {
	return Options{Count: count, Seed: seed, Scale: 1}.Draw(ctx, dir)
}

// Draw is [DrawContext] with all options.
func (o Options) Draw(ctx context.Context, dir string) error {
	switch {
	case o.Count < 1 || o.Count > MaxCount:
		return fmt.Errorf("the number of scenes must be between 1 and %d, not %d", MaxCount, o.Count)
	case !(o.Scale >= 1 && o.Scale <= MaxScale):
		return fmt.Errorf("the scale must be between 1 and %d, not %v", MaxScale, o.Scale)
	}
	if err := staging.CheckReplaceable(dir, holdsScenes, annotationsName, imagesName); err != nil {
		return err
	}
	return staging.WriteDir(dir, func(tmp string) error {
		if err := os.Mkdir(filepath.Join(tmp, imagesName), 0o777); err != nil {
			return err
		}
		file, rng := newCOCOFile(), rand.New(rand.NewPCG(o.Seed, 0))
		for number := 1; number <= o.Count; number++ {
			if err := ctx.Err(); err != nil {
				return err
			}
			s, name := compose(rng, o.Scale), fmt.Sprintf("%05d.png", number)
			file.add(s, name)
			if err := s.save(filepath.Join(tmp, imagesName, name)); err != nil {
				return err
			}
		}
		data, err := json.Marshal(file)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(tmp, annotationsName), data, 0o666)
	})
}

func (s scene) save(path string) error {
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, s.render()); err != nil {
		return err
	}
	return os.WriteFile(path, encoded.Bytes(), 0o666)
}

func holdsScenes(dir string) bool {
	var file struct {
		Info cocoInfo `json:"info"`
	}
	data, err := os.ReadFile(filepath.Join(dir, annotationsName))
	return err == nil && json.Unmarshal(data, &file) == nil && file.Info.Description == description
}
