package tensor

import "os"

// The paths in this file are for CUDA alone, and have not run on a GPU. They stay off until they have passed parity on one.
var onTrial = os.Getenv("FOVEA_CUDA_TRIAL") == "1"

var (
	flashAttention = named("aten::_flash_attention_forward")
	pinMemory      = named("aten::pin_memory")
)

// TakesRuns reports whether [AttendRuns] is to be used.
func (d *Device) TakesRuns(dtype DType, headSize int) bool {
	return onTrial && !d.IsCPU() && dtype != Float32 && headSize%8 == 0
}

// Runs divide tokens into sequences.
type Runs struct {
	ends    Tensor
	longest int
}

// NewRuns takes a 0, and then the end of each sequence.
func (d *Device) NewRuns(ends []int) Runs {
	r := Runs{ends: d.FromInts(ends).To(Int32)}
	for i, end := range ends[1:] {
		r.longest = max(r.longest, end-ends[i])
	}
	return r
}

// AttendRuns is causal attention within each sequence, on [tokens, heads, head size]. A sequence's queries are those of its last keys.
func AttendRuns(q, k, v Tensor, queries, keys Runs) Tensor {
	const dropout, causal, debug = 0.0, true, false
	return q.apply(flashAttention, k, v, queries.ends, keys.ends, queries.longest, keys.longest, dropout, causal, debug)
}

// staged returns a copy of a host tensor in pinned memory, from which a GPU reads it while the host goes on.
// libtorch keeps such memory for reuse, so large weights do not go through it.
func (t Tensor) staged(bytes int) (source Tensor, nonBlocking int32) {
	const largestInput = 32 << 20
	if !onTrial || t.device.IsCPU() || bytes > largestInput {
		return t, 0
	}
	return t.apply(pinMemory), 1
}
