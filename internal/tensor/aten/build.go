package aten

// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "build.h"
import "C"

import "unsafe"

// BuildOption returns a setting that libtorch was built with, such as TORCH_VERSION or USE_NCCL, or "".
func BuildOption(name string) string {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	return C.GoString(C.fovea_build_option(cName))
}

// LibraryFile returns the path that libtorch_cpu.so was loaded from.
func LibraryFile() string { return C.GoString(C.fovea_library_file()) }

// DescribeCUDA returns libtorch's own account of its CUDA part. It fails if that part is not loaded.
func DescribeCUDA() (string, error) {
	outcome := C.fovea_describe_cuda()
	defer C.free(outcome.handle)
	return C.GoString((*C.char)(outcome.handle)), takeError(outcome.error)
}

// UseGPU starts CUDA, and makes a GPU the calling OS thread's own, by which libtorch chooses its attention kernels.
// It also turns TF32 off, which would round the float32 inputs of a convolution to 10 bits.
func UseGPU(index int) error { return takeError(C.fovea_use_gpu(C.int(index))) }
