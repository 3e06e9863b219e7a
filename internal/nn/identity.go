package nn

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Fingerprint identifies a model's weights, so that an adapter is not put on another base.
// It reads the start of each tensor at bfloat16's precision, so a copy in other shards, under
// older names, or converted to float32 or bfloat16 has the same fingerprint.
func (w Weights) Fingerprint() string {
	const sampled = 64
	hash := sha256.New()
	weights := w.Bound()
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		fmt.Fprintln(hash, name, weights[name].Shape, leadingBFloat16(weights[name], sampled))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// leadingBFloat16 rounds a weight's first values to bfloat16, ties to even.
func leadingBFloat16(weight tensor.Stored, count int) []uint16 {
	dtype, _ := tensor.DTypeOf(weight)
	var rounded []uint16
	for element := range slices.Chunk(weight.Data[:min(len(weight.Data), count*dtype.Size())], dtype.Size()) {
		var bits uint32 // of the float32
		switch dtype {
		case tensor.BFloat16:
			bits = uint32(binary.LittleEndian.Uint16(element)) << 16
		case tensor.Float16:
			bits = math.Float32bits(float16.Frombits(binary.LittleEndian.Uint16(element)).Float32())
		default:
			bits = binary.LittleEndian.Uint32(element)
		}
		rounded = append(rounded, uint16((bits+0x7fff+bits>>16&1)>>16))
	}
	return rounded
}

// Digest is a hash of some settings and of every byte bound under this module. It calls read for each tensor once done with it.
func (w Weights) Digest(read func(tensor.Stored), settings ...any) []byte {
	hash := sha256.New()
	fmt.Fprintln(hash, settings...)
	weights := w.Bound()
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		fmt.Fprintln(hash, name, weights[name].DType)
		hash.Write(weights[name].Data)
		read(weights[name])
	}
	return hash.Sum(nil)
}
