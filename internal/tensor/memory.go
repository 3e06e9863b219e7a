package tensor

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sugarme/gotch/libtch"

	"github.com/fovea-vlm/fovea/internal/hostmemory"
	"github.com/fovea-vlm/fovea/internal/tensor/aten"
)

// GPUs returns how many libtorch sees.
func GPUs() int { return int(libtch.AtcCudaDeviceCount()) }

// Memory is a device's, in bytes. On a CPU it is that of the whole process.
type Memory struct {
	Free  int // that this process could still take
	Fixed int // that it holds, and that no tensor could use
}

// Memory runs on the device.
func (d *Device) Memory() Memory {
	if d.IsCPU() {
		resident, _ := hostmemory.Resident()
		return Memory{Free: hostmemory.Available(), Fixed: resident}
	}
	d.Scope(func() { d.Zeros(Float32, 1) })
	free, reserved, _, known := aten.GPUMemory(int(d.index))
	if !known {
		Check(fmt.Errorf("libtorch cannot say how much memory %v has", d))
	}
	return Memory{Free: free + reserved}
}

// PeakMemory returns the most bytes that a GPU's tensors have taken, or on a CPU the whole process.
func (d *Device) PeakMemory() (peak int) {
	if d.IsCPU() {
		_, peak = hostmemory.Resident()
	} else {
		_, _, peak, _ = aten.GPUMemory(int(d.index))
	}
	return peak
}

// IsOutOfMemory reports whether an operation failed for want of memory.
func IsOutOfMemory(err error) bool {
	return err != nil && !errors.Is(err, ErrRankLost) &&
		(strings.Contains(err.Error(), "out of memory") || strings.Contains(err.Error(), "can't allocate memory") || strings.Contains(err.Error(), "CUBLAS_STATUS_ALLOC_FAILED"))
}
