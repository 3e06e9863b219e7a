package hostmemory

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestAvailableIsTheTightestLimit(t *testing.T) {
	for want, files := range map[int]map[string]string{
		1024000: {"self/cgroup": "0::/\n", "memory.max": "max\n"},
		7000:    {"self/cgroup": "0::/job/step\n", "job/step/memory.max": "max\n", "job/memory.max": "9000\n", "job/memory.stat": "anon_thp 5\nanon 2000\n"},
		500:     {"self/cgroup": "5:cpu:/a\n4:memory:/a\n", "memory/memory.limit_in_bytes": "600\n", "memory/memory.stat": "total_rss 100\n"},
	} {
		dir, tree := t.TempDir(), fstest.MapFS{"meminfo": {Data: []byte("MemTotal: 9999 kB\nMemAvailable: 1000 kB\n")}}
		for name, text := range files {
			tree[name] = &fstest.MapFile{Data: []byte(text)}
		}
		testkit.Check(os.CopyFS(dir, tree))
		if got := available(dir, dir); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}
