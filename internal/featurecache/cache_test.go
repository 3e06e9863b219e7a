package featurecache

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func entry(n byte) []byte { return bytes.Repeat([]byte{n}, 96) } // 100 bytes on disk

// fill runs a job that stores the entries it wants, in a cache with room for three, and lists what is then held.
func fill(dir string, wanted ...byte) (held []byte) {
	var keys []Key
	for _, n := range wanted {
		keys = append(keys, Key{n})
	}
	c := testkit.Must(Open(dir, 300, 1, keys))
	for _, n := range wanted {
		if c.Get(Key{n}) == nil {
			c.Put(Key{n}, entry(n))
		}
	}
	for n := range byte(10) {
		if bytes.Equal(c.Get(Key{n}), entry(n)) {
			held = append(held, n)
		}
	}
	return held
}

func TestAFullCacheKeepsThisRunsEntries(t *testing.T) {
	dir := t.TempDir()
	if held := fill(dir, 1, 2, 3, 4, 5); !slices.Equal(held, []byte{1, 2, 3}) {
		t.Errorf("the first run left %v", held)
	}
	if held := fill(dir, 7, 8, 1); !slices.Equal(held, []byte{1, 7, 8}) {
		t.Errorf("the second run left %v", held)
	}
}

func TestADamagedEntryIsAMiss(t *testing.T) {
	dir := t.TempDir()
	c, path := testkit.Must(Open(dir, 300, 1, nil)), filepath.Join(dir, Key{1}.String())
	c.Put(Key{1}, entry(1))
	whole := testkit.Must(os.ReadFile(path))
	for _, damaged := range [][]byte{nil, whole[:50], make([]byte, len(whole)), append([]byte{9}, whole[1:]...)} {
		testkit.Check(os.WriteFile(path, damaged, 0o600))
		if got := c.Get(Key{1}); got != nil {
			t.Errorf("got %v from %v", got, damaged)
		}
	}
}

func TestWritersShareTheLimit(t *testing.T) {
	dir := t.TempDir()
	writers := []*Cache{testkit.Must(Open(dir, 300, 2, nil)), testkit.Must(Open(dir, 300, 2, nil))}
	for i := range 10 {
		writers[i%2].Put(Key{byte(i)}, make([]byte, 46))
	}
	if entries := testkit.Must(os.ReadDir(dir)); len(entries) != 6 {
		t.Errorf("300 bytes hold %d entries of 50", len(entries))
	}
}
