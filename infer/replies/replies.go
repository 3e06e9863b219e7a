// Package replies keeps a model's answers on disk, so that a job which is run again asks only what is new.
package replies

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/journal"
)

// Cache is an [infer.Generator] that remembers another's answers. Goroutines may share it if they may share that one.
type Cache struct {
	generator    infer.Generator
	journal      *journal.Journal
	hits, misses atomic.Int64
}

// Open returns g behind the cache of a model, under the user's cache folder.
// The model string must change whenever g's answers would. Only its hash is stored.
func Open(g infer.Generator, model string) (*Cache, error) {
	path, err := journal.Cached(fmt.Sprintf("replies-%.16x", journal.Key(model)))
	if err != nil {
		return nil, fmt.Errorf("the cache of replies: %w", err)
	}
	kept, err := journal.Open(path)
	if err != nil {
		return nil, fmt.Errorf("the cache of replies: %w", err)
	}
	return &Cache{generator: g, journal: kept}, nil
}

// Generate answers from the cache if it can. Such a result has only an Answer and a StopReason,
// so nothing is kept of a request with an Opening or of a result with Masks.
func (c *Cache) Generate(ctx context.Context, request infer.Request) (infer.Result, error) {
	if err := cmp.Or(ctx.Err(), request.Check()); err != nil {
		return infer.Result{}, err
	}
	key := keyOf(request)
	if kept, ok := c.journal.Get(key); ok && request.Opening == nil {
		c.hits.Add(1)
		reason, answer, _ := strings.Cut(string(kept), "\n")
		if request.OnText != nil && answer != "" {
			request.OnText(answer)
		}
		return infer.Result{Answer: answer, StopReason: infer.StopReason(reason)}, nil
	}
	c.misses.Add(1)
	result, err := c.generator.Generate(ctx, request)
	if err != nil || request.Opening != nil || len(result.Masks) > 0 {
		return result, err
	}
	if err := c.journal.Put(key, []byte(string(result.StopReason)+"\n"+result.Answer)); err != nil {
		return infer.Result{}, fmt.Errorf("the cache of replies: %w", err)
	}
	return result, nil
}

// Hits returns how many requests were answered from the cache.
func (c *Cache) Hits() int { return int(c.hits.Load()) }

// Misses returns how many requests were passed on to the model.
func (c *Cache) Misses() int { return int(c.misses.Load()) }

// Close closes the cache's file, and leaves the model open.
func (c *Cache) Close() error { return c.journal.Close() }

// keyOf hashes all of a request that decides its answer.
func keyOf(r infer.Request) [32]byte {
	parts := []any{r.Adapter, cmp.Or(r.MaxTokens, infer.DefaultMaxTokens), r.Temperature, r.Seed, len(r.Messages)}
	for _, message := range r.Messages {
		parts = append(parts, message.Role, len(message.Content))
		for _, part := range message.Content {
			parts = append(parts, part.Type, part.Text, part.Object, part.Box != nil, part.Mask != nil)
			if box := part.Box; box != nil {
				parts = append(parts, box.X0, box.Y0, box.X1, box.Y1)
			}
			if mask := part.Mask; mask != nil {
				parts = append(parts, mask.Height, mask.Width, mask.Counts)
			}
		}
	}
	for _, img := range r.Images {
		parts = append(parts, img.Bounds().Dx(), img.Bounds().Dy(), imaging.Clone(img).Pix)
	}
	return journal.Key(parts...)
}
