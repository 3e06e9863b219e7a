package model

import (
	"image"
	"slices"

	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// windowConfig makes a tower like Qwen2.5-VL's: it takes any size, turns queries and keys by their
// rows and columns, and in most layers lets a patch see only its own window.
type windowConfig struct {
	side   int   // of a window, in patches
	global []int // the layers that have no windows
	rotary nn.Rotary
}

// windows are one tile's. Its patches are reordered so that windows of one size form a batch.
type windows struct {
	*windowConfig
	order, back []int // to that order, and from it
	batches     []windowBatch
	rotation    nn.Rotation
}

type windowBatch struct{ windows, patches int }

func (c *windowConfig) over(patches image.Point, like tensor.Tensor) *windows {
	w := &windows{windowConfig: c, back: make([]int, patches.X*patches.Y)}
	var positions []nn.Position
	whole := patches.Div(c.side).Mul(c.side)
	for _, rows := range [][2]int{{0, whole.Y}, {whole.Y, patches.Y}} { // those at the far edges are smaller
		for _, cols := range [][2]int{{0, whole.X}, {whole.X, patches.X}} {
			part := image.Rect(cols[0], rows[0], cols[1], rows[1])
			if part.Empty() {
				continue
			}
			size := image.Pt(min(part.Dx(), c.side), min(part.Dy(), c.side))
			across, each := part.Dx()/size.X, size.X*size.Y
			w.batches = append(w.batches, windowBatch{across * part.Dy() / size.Y, each})
			for i := range part.Dx() * part.Dy() {
				window, patch := i/each, i%each
				x, y := part.Min.X+window%across*size.X+patch%size.X, part.Min.Y+window/across*size.Y+patch/size.X
				w.back[y*patches.X+x] = len(w.order)
				w.order, positions = append(w.order, y*patches.X+x), append(positions, nn.Position{y, x})
			}
		}
	}
	w.rotation = c.rotary.At(like.Device(), positions, tensor.Float32)
	return w
}

// attend is attention for one layer, on [patches, width].
func (w *windows) attend(layer, heads int, q, k, v tensor.Tensor) tensor.Tensor {
	turn := func(x tensor.Tensor) tensor.Tensor {
		return w.rotation.Apply(x.Reshape(len(w.order), heads, -1)).Like(v)
	}
	q, k = turn(q), turn(k)
	batches := w.batches
	if slices.Contains(w.global, layer) {
		batches = []windowBatch{{1, len(w.order)}}
	}
	var mixed []tensor.Tensor
	start := 0
	for _, b := range batches {
		count := b.windows * b.patches
		batch := func(x tensor.Tensor) tensor.Tensor {
			return x.Narrow(0, start, count).Reshape(b.windows, b.patches, -1)
		}
		mixed = append(mixed, nn.AttendAll(heads, batch(q), batch(k), batch(v)).Reshape(count, -1))
		start += count
	}
	return tensor.Cat(0, mixed...)
}
