package doctor

import (
	"regexp"
	"slices"
	"strconv"
)

// Libtorch is the library that a build of Fovea has loaded.
type Libtorch struct {
	Version       string   `json:"version"`
	Folder        string   `json:"folder"`
	CUDA          string   `json:"cuda,omitzero"`          // its version; empty in a build for the CPU
	Architectures []string `json:"architectures,omitzero"` // such as sm_80
	BLAS          string   `json:"blas"`
	Gloo          bool     `json:"gloo"`
	NCCL          bool     `json:"nccl"`
	Devices       []Device `json:"devices"`             // the CPU, and then each GPU that it sees
	CUDAError     string   `json:"cuda_error,omitzero"` // why a CUDA build sees none
}

// Device is how a matrix product and attention went on a device.
type Device struct {
	Name    string `json:"name"`
	Threads int    `json:"threads,omitzero"`
	DType   string `json:"dtype"` // that "auto" picks there
	Error   string `json:"error,omitzero"`
}

var architecture = regexp.MustCompile(`code=((sm|compute)_(\d+)([a-z]?))`)

// Architectures returns the targets of the nvcc flags in a text.
func Architectures(text string) (names []string) {
	for _, match := range architecture.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	return names
}

// hasKernels reports whether a card can run the build's code, or else whether that is not known. Machine code (sm)
// serves later cards of its generation, and PTX (compute) all later ones, unless a suffix narrows that.
func (l *Libtorch) hasKernels(gpu GPU) bool {
	card := gpu.generation()
	return card == 0 || l.Architectures == nil || slices.ContainsFunc(l.Architectures, func(name string) bool {
		match := architecture.FindStringSubmatch("code=" + name)
		kind, suffix := match[2], match[4]
		target, _ := strconv.Atoi(match[3])
		if suffix == "a" {
			return card == target
		}
		return card >= target && (card/10 == target/10 || kind == "compute" && suffix == "")
	})
}

func (l *Libtorch) seesGPU() bool { return len(l.Devices) > 1 }
