package fovea

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/fovea-vlm/fovea/"

// needLibtorch are the only packages that may depend on gotch. All others build with CGO_ENABLED=0.
var needLibtorch = []string{
	"cmd/fovea", "dataset/lama", "infer/engine", "train", "internal/generate", "scripts/bench/api", "scripts/compare", "scripts/peaks", "examples/ask",
	"internal/model", "internal/model/sam", "internal/nn", "internal/tensor", "internal/tensor/aten", "internal/tensor/c10d",
}

func TestOnlyTheModelPackagesNeedLibtorch(t *testing.T) {
	const format = `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", format, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Split(line, "|")
		name, imports, dependencies := strings.TrimPrefix(fields[0], module), fields[1], fields[2]
		if strings.Contains(imports, "sugarme/gotch") && !strings.HasPrefix(name, "internal/tensor") {
			t.Errorf("%s imports gotch, which only internal/tensor may", name)
		}
		if got, want := strings.Contains(dependencies, "sugarme/gotch"), slices.Contains(needLibtorch, name); got != want {
			t.Errorf("%s depends on gotch: %v, want %v", name, got, want)
		}
	}
}
