package aten

// #include "gpumemory.h"
import "C"

// GPUMemory returns the bytes that the driver has free, that libtorch holds, and that its tensors have taken at most.
// A tensor must have been made on that GPU.
func GPUMemory(index int) (free, reserved, peak int, known bool) {
	m := C.fovea_gpu_memory(C.int(index))
	return int(m.free), int(m.reserved), int(m.peak), bool(m.known)
}
