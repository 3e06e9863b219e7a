package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fovea-vlm/fovea/internal/doctor"
	"github.com/fovea-vlm/fovea/internal/hub"
)

// newDoctorCommand takes the function that examines libtorch, which returns nil in a build that has none.
func newDoctorCommand(libtorch func() *doctor.Libtorch) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what Fovea can run on, and why a GPU is not being used",
		Long: `Describe this build, its libtorch, the CPU, the GPUs and the caches, and try each device.

A GPU that is present and cannot be used is an error, with its cause and its cure.
Set CUDA_VISIBLE_DEVICES=-1 to stay on the CPU on purpose.`,
		Example: "  fovea doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			report := doctor.Examine(cmd.Context(), libtorch(), doctor.NewCache("Model", hub.CacheDir), doctor.NewCache("Fovea's", ownCacheDir))
			switch {
			case cmd.Context().Err() != nil:
				return cmd.Context().Err()
			case asJSON:
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(report)
			default:
				err = report.Write(cmd.OutOrStdout())
			}
			if !report.OK {
				return cmp.Or(err, errors.New("a device cannot be used"))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

// ownCacheDir holds image features, journals and the libtorch that make installs.
func ownCacheDir() (string, error) {
	root, err := os.UserCacheDir()
	return filepath.Join(root, "fovea"), err
}
