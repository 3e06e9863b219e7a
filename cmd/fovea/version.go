package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// version starts with the tag or commit that Go recorded, by which make dist names its archive.
func version() string {
	fovea := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		fovea = build.Main.Version
	}
	return fmt.Sprintf("%s (%s, %s/%s, %s)", fovea, runtime.Version(), runtime.GOOS, runtime.GOARCH, libtorchVersion())
}
