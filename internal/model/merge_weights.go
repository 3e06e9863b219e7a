package model

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/progress"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A merge holds one shard in memory, and works on one block of a tensor at a time.
const (
	shardBytes    = 256 << 20
	blockElements = 1 << 20
)

// A merger writes a variant as a checkpoint of its own.
type merger struct {
	*Variant
	converts bool // every weight to the model's DType

	changed  int
	total    rounding
	mostLost float64
}

// rounding holds the squared norms of an update, and of the error that storing the updated weights adds.
type rounding struct{ update, residue float64 }

func (r rounding) lost() float64 {
	if r.update == 0 {
		return 0
	}
	return math.Sqrt(r.residue / r.update)
}

// changes reports whether the adapter changes a tensor, by its current name.
func (g *merger) changes(name string) bool {
	return g.adapter.Has(name) || g.adapter.Has(strings.TrimSuffix(name, adapter.Weight)+adapter.Down)
}

func (g *merger) changesHead() bool { return g.changes(g.Decoder.head.Name + adapter.Weight) }

// baseTensors returns the base's tensors under its own names, with a copy of a tied head that is to change.
func (g *merger) baseTensors() map[string]tensor.Stored {
	tensors, head := maps.Clone(g.tensors), g.Decoder.head.Name+adapter.Weight
	if g.changesHead() && !g.weights.Has(head) {
		for name, stored := range g.tensors {
			if g.family.rename(name) == g.Decoder.embedding.Name {
				tensors[g.family.namingsOf(name)[0].Spell(head)] = stored
			}
		}
	}
	return tensors
}

// target returns the type that a tensor is saved in, and its size then.
func (g *merger) target(base tensor.Stored) (dtype tensor.DType, bytes int) {
	if dtype, _ = tensor.DTypeOf(base); g.converts && dtype.IsFloat() {
		return g.DType, tensor.Elements(base.Shape) * g.DType.Size()
	}
	return dtype, len(base.Data)
}

func (g *merger) writeWeights(ctx context.Context, dir string, limit int, log io.Writer) error {
	tensors := g.baseTensors()
	var shards [][]string
	var total, room, largest int
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		_, size := g.target(tensors[name])
		if shards == nil || size > room {
			shards, room = append(shards, nil), limit
		}
		shards[len(shards)-1] = append(shards[len(shards)-1], name)
		total, room, largest = total+size, room-size, max(largest, limit-room+size)
	}

	bar := progress.NewBytes(log, "Merging", int64(total))
	defer bar.Close()
	buffer, index := make([]byte, largest), map[string]string{}
	for i, names := range shards {
		file := fmt.Sprintf("model-%05d-of-%05d.safetensors", i+1, len(shards))
		if len(shards) == 1 {
			file = safetensors.SingleFile
		}
		shard, free := map[string]tensor.Stored{}, buffer
		for _, name := range names {
			if err := ctx.Err(); err != nil {
				return err
			}
			dtype, size := g.target(tensors[name])
			merged, err := g.merge(g.family.rename(name), tensors[name], dtype, free[:size])
			if err != nil {
				return err
			}
			shard[name], index[name], free = merged, file, free[size:]
			bar.Add(int64(size))
		}
		if err := safetensors.WriteFile(filepath.Join(dir, file), shard, map[string]string{"format": "pt"}); err != nil {
			return err
		}
	}
	if len(shards) == 1 {
		return nil
	}
	return jsonfile.Write(filepath.Join(dir, safetensors.IndexFile), settings{"metadata": settings{"total_size": total}, "weight_map": index})
}

// merge returns a tensor as the adapter changes it, in a type. Its data goes into out.
func (g *merger) merge(name string, base tensor.Stored, dtype tensor.DType, out []byte) (tensor.Stored, error) {
	if stored, _ := tensor.DTypeOf(base); stored == dtype && !g.changes(name) {
		for start := 0; start < len(out); start += blockElements {
			copied := copy(out[start:min(start+blockElements, len(out))], base.Data[start:])
			g.release(tensor.Stored{Data: base.Data[start:][:copied]})
		}
		base.Data = out
		return base, nil
	}
	var sums rounding
	err := g.Device.Run(func() { g.Device.Scope(func() { sums = g.compute(name, base, dtype, out) }) })
	switch {
	case err != nil:
		return base, fmt.Errorf("tensor %s: %w", name, err)
	case math.IsNaN(sums.residue) || math.IsInf(sums.residue, 0):
		return base, fmt.Errorf("tensor %s would hold values that are not finite in %v", name, dtype)
	case g.changes(name):
		g.changed, g.mostLost = g.changed+1, max(g.mostLost, sums.lost())
		g.total = rounding{g.total.update + sums.update, g.total.residue + sums.residue}
	}
	return tensor.StoreBytes(out, dtype, base.Shape...), nil
}

// compute works out W + scale·BA in float32 and rounds it once. W is the adapter's, if it has one. It runs on the device.
func (g *merger) compute(name string, base tensor.Stored, dtype tensor.DType, out []byte) (sums rounding) {
	d, a, layer := g.Device, g.adapter, strings.TrimSuffix(name, adapter.Weight)
	var down tensor.Tensor
	width := 1
	if a.Has(layer + adapter.Down) {
		down = d.Load(a.Weights[layer+adapter.Down], tensor.Float32)
		width = down.Size(1)
	}
	start := base
	if a.Has(name) {
		start = a.Weights[name]
	}
	rows, step := tensor.Elements(base.Shape)/width, max(blockElements/width, 1)
	for first := 0; first < rows; first += step {
		block := func(whole tensor.Stored) tensor.Tensor {
			part := rowsOf(whole, rows, first, min(step, rows-first))
			defer g.release(part)
			return d.Load(part, tensor.Float32)
		}
		d.Scope(func() {
			exact := block(start)
			if down.Exists() {
				exact = exact.AddProductInPlace(block(a.Weights[layer+adapter.Up]), down, a.Layers[layer].Scale)
			}
			rounded := exact.To(dtype)
			sums.update += squaredDistance(exact, block(base))
			sums.residue += squaredDistance(exact, rounded.To(tensor.Float32))
			copy(out[first*width*dtype.Size():], rounded.Store().Data)
		})
	}
	return sums
}

// rowsOf returns some rows of a tensor, seen as a matrix of so many.
func rowsOf(whole tensor.Stored, rows, first, count int) tensor.Stored {
	size := len(whole.Data) / rows
	return tensor.Stored{DType: whole.DType, Shape: []int{count, tensor.Elements(whole.Shape) / rows}, Data: whole.Data[first*size:][:count*size]}
}

func squaredDistance(a, b tensor.Tensor) float64 {
	gap := b.Scale(-1).AddInPlace(a).Reshape(-1)
	return gap.Dot(gap).Item()
}
