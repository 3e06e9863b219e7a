package tensor

import "github.com/sugarme/gotch/libtch"

// Script is a TorchScript module. It lives on its device's thread until it is freed.
type Script struct {
	handle libtch.Cmodule
	device *Device
}

// LoadScript reads a TorchScript file, which is a program and must be trusted.
func (d *Device) LoadScript(path string) Script {
	handle := libtch.AtmLoadOnDevice(path, d.index)
	check()
	libtch.AtmEval(handle)
	return Script{handle, d}
}

// Forward runs the module, which must return one tensor.
func (s Script) Forward(inputs ...Tensor) Tensor {
	return s.device.adopt(libtch.AtmForward(s.handle, &handles(inputs)[0], len(inputs)))
}

// Free releases the module.
func (s Script) Free() { libtch.AtmFree(s.handle) }
