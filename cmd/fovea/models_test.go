//go:build cgo

package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fovea-vlm/fovea/internal/fixture"
)

func TestModelScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/models",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("LLAVA", fixture.Model("llava"))
			env.Setenv("SMOLVLM", fixture.Model("smolvlm"))
			env.Setenv("MODELS", fixture.Model(""))
			env.Setenv("PARITY", fixture.Parity())
			env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, "cache"))
			env.Setenv("HF_HUB_OFFLINE", "1")
			env.Setenv("OMP_NUM_THREADS", "1") // the scripts run side by side
			return keepLibtorchSettings(env)
		},
	})
}
