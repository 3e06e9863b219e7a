package tensor

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestEveryDeviceProvesItselfInEveryPrecision(t *testing.T) {
	l := Examine()
	testkit.Must(os.Stat(filepath.Join(l.Folder, "libtorch_cpu.so")))
	if len(l.Devices) > 1 && len(l.Architectures) == 0 {
		t.Errorf("a GPU, and no architectures: %+v", l)
	}
	for _, tried := range l.Devices {
		d := testkit.Must(Open(tried.Name))
		for _, dtype := range []DType{Float32, BFloat16, Float16} {
			if err := d.Run(func() { d.prove(dtype) }); err != nil || tried.Error != "" {
				t.Errorf("%+v in %v: %v", tried, dtype, err)
			}
		}
		d.Close()
	}
	d := openCPU(t)
	testkit.Mentions(t, d.Run(func() { d.prove(Int64) }), "a matrix product gives 0") // which rounds the inputs to 0
}

func TestAnUnusedGPUIsAWarningUnlessItIsHiddenOnPurpose(t *testing.T) {
	if len(Examine().Devices) > 1 {
		if warning := UnusedGPU(); warning != "" {
			t.Errorf("with a GPU in use, got %q", warning)
		}
		return
	}
	dir := t.TempDir()
	testkit.Check(os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte("#!/bin/sh\necho 0, GPU-a1b2, Tesla T4, 15360, 470.82.01, 7.5\n"), 0o755))
	t.Setenv("PATH", dir)
	for visible, warns := range map[string]bool{"0": true, "": false} {
		t.Setenv("CUDA_VISIBLE_DEVICES", visible)
		if warning := UnusedGPU(); strings.Contains(warning, "fovea doctor") != warns {
			t.Errorf("with CUDA_VISIBLE_DEVICES=%s, got %q", visible, warning)
		}
	}
}
