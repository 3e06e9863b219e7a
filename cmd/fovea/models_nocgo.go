//go:build !cgo

package main

import "github.com/spf13/cobra"

// modelCommands returns nothing, since running a model needs libtorch.
func modelCommands() []*cobra.Command { return nil }
