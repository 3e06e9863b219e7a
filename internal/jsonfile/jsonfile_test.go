package jsonfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestAFileFromWindowsReadsAndABrokenOneIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.json")
	testkit.Check(Write(path, map[string]int{"r": 8}))
	testkit.Replace(path, "{\n", "\ufeff{\r\n")
	var got map[string]int
	if err := Read(path, &got); err != nil || got["r"] != 8 {
		t.Errorf("got %v and %v", got, err)
	}
	testkit.Check(os.Truncate(path, 8))
	testkit.Mentions(t, Read(path, &got), path)
}
