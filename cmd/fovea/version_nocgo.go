//go:build !cgo

package main

func libtorchVersion() string { return "no libtorch" }
