// Package c10d binds libtorch's key-value stores and process groups: Gloo for CPUs and NCCL for GPUs.
//
// Nothing here times out, so a call that needs another process may block for ever.
package c10d

// #cgo CXXFLAGS: -std=c++20 -g0
// #cgo LDFLAGS: -ltorch_cpu -lc10 -ldl
// #include <stdlib.h>
// #include "c10d.h"
import "C"

import (
	"errors"
	"os"
	"unsafe"

	"github.com/sugarme/gotch/libtch"

	"github.com/fovea-vlm/fovea/internal/cluster"
)

// Store is one rank's connection to the job's key-value store.
type Store struct {
	handle *C.fovea_store
	place  cluster.Place
}

// OpenStore connects to the store, after starting it on a listening socket if one is given.
// A place without a host gets a store of its own, in memory.
func OpenStore(place cluster.Place, socket *os.File) (*Store, error) {
	host := C.CString(place.Host)
	defer C.free(unsafe.Pointer(host))
	var handle *C.fovea_store
	//nolint:gocritic // it reads the pointer check that cgo generates
	err := takeError(C.fovea_open_store(host, C.int(place.Port), C.int(socket.Fd()), &handle)) // a nil file has -1
	return &Store{handle, place}, err
}

// Exchange stores this rank's text and returns every rank's.
func (s *Store) Exchange(text []byte) ([][]byte, error) {
	stored := make([]*C.char, s.place.Size)
	err := takeError(C.fovea_exchange(s.handle, C.int(s.place.Rank), C.int(s.place.Size),
		unsafe.Pointer(unsafe.SliceData(text)), C.size_t(len(text)), &stored[0]))
	texts := make([][]byte, len(stored))
	for rank, text := range stored {
		texts[rank] = []byte(take(text))
	}
	return texts, err
}

// Close ends the connection once no [Backend] uses it, and the store too if it was started here.
func (s *Store) Close() { C.fovea_close_store(s.handle) }

// HasBackend reports whether this libtorch has NCCL, or Gloo if gpu is negative.
func HasBackend(gpu int) bool { return bool(C.fovea_has_backend(C.int(gpu))) }

// Backend is one rank's connections to the others.
type Backend struct{ handle *C.fovea_backend }

// Connect finds the other ranks through the store's keys under prefix. It needs [HasBackend].
func (s *Store) Connect(prefix string, gpu int) (Backend, error) {
	cPrefix := C.CString(prefix)
	defer C.free(unsafe.Pointer(cPrefix))
	var handle *C.fovea_backend
	//nolint:gocritic // it reads the pointer check that cgo generates
	err := takeError(C.fovea_connect(s.handle, cPrefix, C.int(s.place.Rank), C.int(s.place.Size), C.int(gpu), &handle))
	return Backend{handle}, err
}

// Collective is an operation that all ranks do together.
type Collective C.fovea_collective

// All-reduce, which works in place on its output, reduce-scatter and all-gather.
const (
	Sum        Collective = C.FOVEA_SUM
	SumScatter Collective = C.FOVEA_SUM_SCATTER
	Gather     Collective = C.FOVEA_GATHER
)

// Do runs a collective to its end. On a GPU, it follows the work that is on the default stream.
func (b Backend) Do(collective Collective, output, input libtch.Ctensor) error {
	return takeError(C.fovea_collect(b.handle, C.fovea_collective(collective), unsafe.Pointer(output), unsafe.Pointer(input)))
}

// Abort ends NCCL's kernels, and with them a [Backend.Do] on another thread. Gloo cannot be aborted.
func (b Backend) Abort() { C.fovea_abort(b.handle) }

// Close frees the backend, which must be idle.
func (b Backend) Close() { C.fovea_close_backend(b.handle) }

func take(text *C.char) string {
	defer C.free(unsafe.Pointer(text))
	return C.GoString(text)
}

func takeError(message *C.char) error {
	if message == nil {
		return nil
	}
	return errors.New(take(message))
}
