package tensor

import (
	"context"
	"runtime"

	"github.com/sugarme/gotch/libtch"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/fovea-vlm/fovea/internal/tensor/aten"
)

// packingBytes bounds the weights, in float32, that are packed at once. A packer holds each about three times.
const packingBytes = 1 << 30

// packAll lays out the matrices that need it. Packing is slow and uses one thread, so several run side by side.
func (d *Device) packAll(matrices []*Matrix, dtype DType, packed func(*Matrix)) error {
	var packers errgroup.Group
	packers.SetLimit(d.threads)
	room := semaphore.NewWeighted(packingBytes)
	for _, m := range matrices {
		if m.layout != half && m.layout != blocked {
			continue
		}
		size := int64(0)
		for _, part := range m.parts() {
			size = min(size+4*int64(Elements(part.Weight.Shape)), packingBytes)
		}
		_ = room.Acquire(context.Background(), size)
		packers.Go(func() error {
			defer room.Release(size)
			err := Catch(func() { m.pack(dtype) })
			if m.packed != nil {
				packed(m)
			}
			return err
		})
	}
	err := packers.Wait()
	for _, m := range matrices {
		for _, value := range []libtch.Civalue{m.packed, m.transposed} {
			if value != nil {
				d.values = append(d.values, value)
			}
		}
	}
	return err
}

// pack runs beside the device's thread, so it keeps its temporary tensors on a device of its own.
// It leaves a weight that is beyond float16 to be loaded plain.
func (m *Matrix) pack(dtype DType) {
	runtime.LockOSThread() // the thread ends with the goroutine
	aten.WorkAlone()       // or each packer would keep a team of threads spinning
	scratch := &Device{index: host, slot: new(libtch.Ctensor)}
	scratch.Scope(func() {
		const largestHalf = 65504
		var err error
		switch weight := m.load(scratch, dtype); {
		case m.layout == blocked:
			m.packed, err = blockPack.call(weight)
		case weight.unary(libtch.AtgMax).Item() > largestHalf || weight.unary(libtch.AtgMin).Item() < -largestHalf:
			m.layout = plain
		default:
			if m.packed, err = halfPack.call(weight, m.bias); err == nil && m.Use == Training {
				m.transposed, err = halfPack.call(weight.Transpose(0, 1).Contiguous())
			}
		}
		Check(err)
	})
}
