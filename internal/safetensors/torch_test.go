package safetensors

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func torchFixture(name string) string {
	return string(testkit.Must(os.ReadFile(filepath.Join("../torchfile/testdata", name))))
}

func TestBinFilesEqualTheirSafetensorsTwins(t *testing.T) {
	for _, name := range []string{"module", "views", "dtypes", "none"} {
		want := openFolder(t, map[string]string{SingleFile: torchFixture(name + ".safetensors")})
		got := openFolder(t, map[string]string{TorchSingleFile: torchFixture(name + ".bin")})
		for _, entry := range got.entries {
			got.Release(entry)
		}
		if diff := cmp.Diff(want.entries, got.entries); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestOpenDirJoinsBinShards(t *testing.T) {
	files, index := map[string]string{}, shardIndex{}
	for _, shard := range []string{"module.bin", "views.bin"} {
		files[shard] = torchFixture(shard)
		for _, name := range openFolder(t, map[string]string{TorchSingleFile: files[shard]}).Names() {
			index[name] = shard
		}
	}
	files[TorchIndexFile] = string(testkit.Must(json.Marshal(map[string]any{"weight_map": index})))
	if got := openFolder(t, files).Names(); len(got) != len(index) {
		t.Errorf("names %q", got)
	}
	delete(files, "views.bin")
	_, err := OpenDir(folder(t, files))
	wantError(t, err, TorchIndexFile, "a shard that is missing")
}

func TestSafetensorsWinOverBinFiles(t *testing.T) {
	files := map[string]string{}
	// Each file overrides those before it.
	for _, step := range []struct{ file, content, want string }{
		{TorchIndexFile, `{"weight_map": {"a": "1.bin"}}`, "1.bin"},
		{TorchSingleFile, "", TorchSingleFile},
		{IndexFile, `{"weight_map": {"a": "1.safetensors"}}`, "1.safetensors"},
		{SingleFile, "", SingleFile},
	} {
		files[step.file] = step.content
		if got := testkit.Must(WeightFiles(folder(t, files))); !slices.Equal(got, []string{step.want}) {
			t.Errorf("with %s, the weights are %q", step.file, got)
		}
	}
}
