package journal

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) {
	if path := os.Getenv("JOURNAL_TEST_FILE"); path != "" {
		writeUntilKilled(path, os.Args[1])
	}
	testkit.RunSeeded(m)
}

func open(t testing.TB, path string) *Journal {
	j := testkit.Must(Open(path))
	t.Cleanup(func() { testkit.Check(j.Close()) })
	return j
}

func holds(j *Journal, key [32]byte, want []byte) bool {
	got, ok := j.Get(key)
	return ok && bytes.Equal(got, want)
}

func valueOf(n int) []byte { return bytes.Repeat([]byte{byte(n)}, n%7*1500) }

func TestTheLatestValueIsKeptInAPrivateFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "folder", "job")
	first := open(t, path)
	nested := encode(Key("inner"), []byte("x"))
	testkit.Check(first.Put(Key("a"), []byte("old")))
	testkit.Check(first.Put(Key("empty"), nil))
	testkit.Check(first.Put(Key("a"), nested))
	for _, j := range []*Journal{first, open(t, path)} {
		if _, inner := j.Get(Key("inner")); inner || !holds(j, Key("a"), nested) || !holds(j, Key("empty"), nil) {
			t.Error("the journal does not hold just what was last put")
		}
	}
	if mode := testkit.Must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the mode is %v", mode)
	}
}

func TestADamagedRecordLosesOnlyItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job")
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 1, 5).Draw(t, "values")
		var records [][]byte
		for i, value := range values {
			records = append(records, encode(Key(i), value))
		}
		hit := rapid.IntRange(0, len(values)-1).Draw(t, "record")
		at := rapid.IntRange(0, len(records[hit])-1).Draw(t, "byte")
		if rapid.Bool().Draw(t, "torn") {
			records[hit] = records[hit][:at]
		} else {
			records[hit][at] ^= rapid.ByteMin(1).Draw(t, "bits")
		}
		testkit.Check(os.WriteFile(path, slices.Concat(records...), 0o600))
		j := testkit.Must(Open(path))
		defer j.Close()
		testkit.Check(j.Put(Key(len(values)), []byte("later")))
		for i, want := range append(values, []byte("later")) {
			if got, ok := j.Get(Key(i)); ok && !bytes.Equal(got, want) || !ok && i != hit {
				t.Fatalf("record %d is %q, %v, want %q", i, got, ok, want)
			}
		}
	})
}

func TestAReplacedFileGivesNoOtherKeysValue(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job")
	j := open(t, path)
	testkit.Check(j.Put(Key(1), []byte("one")))
	testkit.Check(os.WriteFile(path, encode(Key(2), []byte("two")), 0o600))
	if value, ok := j.Get(Key(1)); ok {
		t.Errorf("got %q", value)
	}
}

func TestGoroutinesShareAJournal(t *testing.T) {
	j := open(t, filepath.Join(t.TempDir(), "job"))
	var group sync.WaitGroup
	for n := range 200 {
		group.Go(func() {
			if err := j.Put(Key(n), valueOf(n)); err != nil || !holds(j, Key(n), valueOf(n)) {
				t.Errorf("record %d is lost: %v", n, err)
			}
		})
	}
	group.Wait()
}

// writeUntilKilled prints a line for each record that it has put.
func writeUntilKilled(path, name string) {
	j := testkit.Must(Open(path))
	for n := 0; ; n++ {
		testkit.Check(j.Put(Key(name, n), valueOf(n)))
		fmt.Println(strings.Repeat(".", 200)) // a full pipe holds back a writer that is not being read
	}
}

func TestKilledProcessesKeepWhatTheyPut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job")
	names, written := []string{"a", "b", "c"}, make([]int, 3)
	var group sync.WaitGroup
	for i, name := range names {
		writer := exec.CommandContext(t.Context(), os.Args[0], name)
		writer.Env = append(os.Environ(), "JOURNAL_TEST_FILE="+path)
		reports := bufio.NewScanner(testkit.Must(writer.StdoutPipe()))
		testkit.Check(writer.Start())
		group.Go(func() {
			for reports.Scan() {
				if written[i]++; written[i] == 300 {
					testkit.Check(writer.Process.Kill())
				}
			}
			testkit.Mentions(t, writer.Wait(), "killed")
		})
	}
	group.Wait()
	j := open(t, path)
	for i, name := range names {
		for n := range written[i] {
			if !holds(j, Key(name, n), valueOf(n)) {
				t.Fatalf("writer %s lost record %d of %d", name, n, written[i])
			}
		}
	}
}

func TestKeysAreUnambiguous(t *testing.T) {
	seen := map[[32]byte][]any{}
	for _, parts := range [][]any{
		{}, {""}, {"", ""}, {"ab"}, {"a", "b"}, {"b", "a"}, {"ab", ""}, {"astring 1:b"}, {[]byte("ab")},
		{"1"}, {1}, {1.0}, {1.0000000000000002}, {1, 2}, {12}, {-1}, {^uint64(0)}, {true}, {false}, {"true"},
	} {
		if other, ok := seen[Key(parts...)]; ok {
			t.Errorf("%#v and %#v share a key", parts, other)
		}
		seen[Key(parts...)] = parts
	}
	type name string
	if Key(name("a"), uint8(7)) != Key("a", int64(7)) {
		t.Error("a key depends on a type's name or width")
	}
}

func TestAnyNameIsOneFileInTheCache(t *testing.T) {
	root := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", root)
	for _, name := range []string{"job", "org/model", "..", ""} {
		if path := testkit.Must(Cached(name)); filepath.Dir(path) != filepath.Join(root, "fovea", "journals") {
			t.Errorf("%q is at %s", name, path)
		}
	}
}
