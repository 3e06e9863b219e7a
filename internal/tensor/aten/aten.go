// Package aten binds the libtorch calls that gotch lacks, on gotch's own handles.
//
// It is apart from package tensor because Go recompiles a package's C++ whenever any of its files changes.
package aten

// #cgo CXXFLAGS: -std=c++20 -g0
// #cgo LDFLAGS: -ltorch_cpu -lc10
// #include <stdlib.h>
// #include "aten.h"
import "C"

import (
	"errors"
	"strings"
	"unsafe"

	"github.com/sugarme/gotch/libtch"
)

// FreeTensors frees any number of handles in one call.
func FreeTensors(handles []libtch.Ctensor) {
	C.fovea_free_tensors((*C.uintptr_t)(unsafe.Pointer(unsafe.SliceData(handles))), C.int(len(handles)))
}

// ViewBytes returns a CPU tensor over data, without copying it. The data must outlive the tensor.
func ViewBytes(data []byte, shape []int64, dtype int32) (libtch.Ctensor, error) {
	outcome := C.fovea_view_bytes(unsafe.Pointer(unsafe.SliceData(data)),
		(*C.int64_t)(unsafe.SliceData(shape)), C.int(len(shape)), C.int(dtype))
	return libtch.Ctensor(outcome.handle), takeError(outcome.error)
}

// SetGrad makes backward passes add the tensor's gradient into grad.
func SetGrad(tensor, grad libtch.Ctensor) {
	C.fovea_set_grad(unsafe.Pointer(tensor), unsafe.Pointer(grad))
}

// EnterInference puts the calling OS thread in inference mode, until leave is called.
func EnterInference() (leave func()) {
	guard := C.fovea_enter_inference()
	return func() { C.fovea_leave_inference(guard) }
}

// Seed restarts the random generators of all devices.
func Seed(seed uint64) { C.fovea_seed(C.uint64_t(seed)) }

// AvoidCuDNNAttention keeps attention off cuDNN, which builds a plan for each new sequence length.
func AvoidCuDNNAttention() { C.fovea_avoid_cudnn_attention() }

// LimitThreads caps the threads that CPU operators use, and returns their number.
func LimitThreads(most int) int { return int(C.fovea_limit_threads(C.int(most))) }

// WorkAlone keeps the calling OS thread's operators on that thread, for good.
func WorkAlone() { C.fovea_work_alone() }

// LastError empties gotch's error slot, which belongs to the calling OS thread.
func LastError() error {
	return takeError((*C.char)(unsafe.Pointer(libtch.GetAndResetLastErr())))
}

func takeError(message *C.char) error {
	if message == nil {
		return nil
	}
	defer C.free(unsafe.Pointer(message))
	text, _, _ := strings.Cut(C.GoString(message), "\nException raised from")
	return errors.New(text)
}
