//go:build cgo

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fovea-vlm/fovea/internal/tensor"
)

// modelCommands returns the commands that need libtorch.
func modelCommands() []*cobra.Command {
	return []*cobra.Command{newTrainCommand(), newInferCommand(), newServeCommand(), newModelCommand(), newDemoCommand(), newDoctorCommand(tensor.Examine)}
}

// evalCommands returns those of eval that need libtorch.
func evalCommands() []*cobra.Command { return []*cobra.Command{newEvalRunCommand()} }

// smallModel is the model that the examples and the demo use.
const smallModel = "HuggingFaceTB/SmolVLM-256M-Instruct"

func addDeviceFlags(flags *pflag.FlagSet, device, dtype *string) {
	flags.StringVar(device, "device", "auto", "auto, cpu, cuda or cuda:N")
	flags.StringVar(dtype, "dtype", "auto", "auto, float32, bfloat16 or float16; auto is bfloat16 on a GPU, and on a CPU that has it")
}
