package tensor

// Version names the libtorch that is loaded, such as "2.14.1 for CUDA 13.0". It starts no device.
func Version() string {
	build := describeBuild()
	if build.CUDA == "" {
		return build.Version + " for the CPU"
	}
	return build.Version + " for CUDA " + build.CUDA
}
