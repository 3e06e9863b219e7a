//go:build cgo

package main

import "github.com/fovea-vlm/fovea/internal/tensor"

func libtorchVersion() string { return "libtorch " + tensor.Version() }
