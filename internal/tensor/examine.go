package tensor

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sugarme/gotch/libtch"

	"github.com/fovea-vlm/fovea/internal/doctor"
	"github.com/fovea-vlm/fovea/internal/tensor/aten"
)

// Examine describes the loaded libtorch, and tries each device that it sees.
func Examine() *doctor.Libtorch {
	l := describeBuild()
	if text, err := aten.DescribeCUDA(); err == nil {
		l.Architectures = doctor.Architectures(text)
	}
	for index := host; index < int(libtch.AtcCudaDeviceCount()); index++ {
		l.Devices = append(l.Devices, try(index))
	}
	if l.CUDA != "" && len(l.Devices) == 1 { // starting CUDA tells why it sees no GPU
		l.CUDAError = try(0).Error
	}
	return l
}

// UnusedGPU returns a one-line warning if libtorch sees no GPU though the machine has one of NVIDIA's, and otherwise "".
// GPUs that CUDA_VISIBLE_DEVICES hides on purpose get no warning. At most it runs nvidia-smi.
func UnusedGPU() string {
	if libtch.AtcCudaDeviceCount() > 0 {
		return ""
	}
	return doctor.Warning(doctor.Diagnose(doctor.Survey(context.Background()), describeBuild()))
}

func describeBuild() *doctor.Libtorch {
	has := func(option string) bool {
		return slices.Contains([]string{"ON", "TRUE", "1"}, strings.ToUpper(aten.BuildOption(option)))
	}
	l := &doctor.Libtorch{
		Version: aten.BuildOption("TORCH_VERSION"), Folder: filepath.Dir(aten.LibraryFile()),
		BLAS: aten.BuildOption("BLAS_INFO"), Gloo: has("USE_GLOO"), NCCL: has("USE_NCCL"),
	}
	if has("USE_CUDA") {
		l.CUDA = aten.BuildOption("CUDA_VERSION")
	}
	return l
}

func try(index int) doctor.Device {
	d := start(index)
	defer d.Close()
	err := d.Run(func() {
		d.configure()
		d.prove(d.FastestDType())
	})
	tried := doctor.Device{Name: "cpu", Threads: d.threads, DType: d.FastestDType().String()}
	if !d.IsCPU() {
		tried.Name, tried.Threads = d.String(), 0
	}
	if err != nil {
		tried.Error, _, _ = strings.Cut(err.Error(), "\n")
	}
	return tried
}

// prove fails unless a matrix product and causal attention give what plain arithmetic does.
func (d *Device) prove(dtype DType) {
	const tokens, size, tolerance = 16, 64, 0.02
	values := make([]float32, tokens*size)
	for i := range values {
		values[i] = float32(i*i%17-8) / 16 // exact in 16 bits
	}
	products, mixed := make([]float64, tokens*tokens), make([]float64, tokens*size)
	for query := range tokens {
		scores, total := products[query*tokens:][:tokens], 0.0
		for i, value := range values {
			scores[i/size] += float64(values[query*size+i%size] * value)
		}
		weight := func(key int) float64 { return math.Exp(scores[key] / math.Sqrt(size)) }
		for key := range query + 1 {
			total += weight(key)
		}
		for i, value := range values[:(query+1)*size] {
			mixed[query*size+i%size] += weight(i/size) / total * float64(value)
		}
	}
	expect := func(what string, result Tensor, want []float64) {
		for i, got := range result.Floats() {
			if !(math.Abs(float64(got)-want[i]) <= tolerance*max(1, math.Abs(want[i]))) {
				Check(fmt.Errorf("%s gives %v in place of %.4g", what, got, want[i]))
			}
		}
	}
	x := d.FromFloats(values, 1, 1, tokens, size).To(dtype)
	expect("a matrix product", x.MatMul(x.Transpose(2, 3)), products)
	expect("attention", Attend(x, x, x, Causal), mixed)
}
