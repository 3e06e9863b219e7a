package torchfile

import (
	"archive/zip"
	"bytes"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

// The safetensors package compares each fixture's values with those of its twin.

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func fixture(name string) []byte {
	return testkit.Must(os.ReadFile(filepath.Join("testdata", name+".bin")))
}

// unpack returns the entries of a fixture's archive.
func unpack(name string) map[string][]byte {
	a, records := testkit.Must(openArchive(fixture(name))), map[string][]byte{}
	for name := range a.entries {
		records[name] = testkit.Must(a.read(name))
	}
	return records
}

// pack returns an archive that belongs at the given offset in a file.
func pack(records map[string][]byte, method uint16, offset int64) []byte {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	w.SetOffset(offset)
	for _, name := range slices.Sorted(maps.Keys(records)) {
		entry := testkit.Must(w.CreateHeader(&zip.FileHeader{Name: "archive/" + name, Method: method}))
		testkit.Must(entry.Write(records[name]))
	}
	testkit.Check(w.Close())
	return file.Bytes()
}

// with returns the module fixture with one entry replaced, or removed if content is nil.
func with(name string, content []byte) []byte {
	records := unpack("module")
	if records[name] = content; content == nil {
		delete(records, name)
	}
	return pack(records, zip.Store, 0)
}

// edited returns a fixture with one change to its pickle.
func edited(name, old, replacement string) []byte {
	records := unpack(name)
	records[pickleRecord] = bytes.Replace(records[pickleRecord], []byte(old), []byte(replacement), 1)
	return pack(records, zip.Store, 0)
}

func TestOnlyTensorsThatAreNotContiguousAreCopied(t *testing.T) {
	file := fixture("views")
	tensors := testkit.Must(Parse(file))
	clear(file)
	var copied []string
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		if slices.ContainsFunc(tensors[name].Data, func(b byte) bool { return b != 0 }) {
			copied = append(copied, name)
		}
	}
	if diff := cmp.Diff([]string{"permuted", "repeated", "stepped"}, copied); diff != "" {
		t.Error(diff)
	}
}

func TestEntriesBeyondFourGigabytes(t *testing.T) {
	const offset = 5 << 30
	tail := pack(unpack("module"), zip.Store, offset)
	file, err := unix.Mmap(-1, 0, offset+len(tail), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		t.Skip("no room for a sparse mapping:", err)
	}
	t.Cleanup(func() { testkit.Check(unix.Munmap(file)) })
	copy(file, "PK")
	copy(file[offset:], tail)
	if diff := cmp.Diff(testkit.Must(Parse(fixture("module"))), testkit.Must(Parse(file))); diff != "" {
		t.Error(diff)
	}
}

func TestRefusalsAreExplained(t *testing.T) {
	for want, file := range map[string][]byte{
		"Git LFS pointer":                        []byte("version 1\noid sha256:0\n"),
		"no zip archive":                         []byte("<html>"),
		"before PyTorch 1.6":                     fixture("legacy"),
		`"argparse.Namespace" is refused`:        fixture("arguments"),
		`"state_dict": it is not a tensor`:       fixture("nested"),
		"truncated or damaged":                   fixture("module")[:1000],
		"is compressed":                          pack(unpack("module"), zip.Deflate, 0),
		"not little-endian":                      with(byteOrderRecord, []byte("big")),
		`lacks "data.pkl"`:                       with(pickleRecord, nil),
		`"0.weight": the archive lacks`:          with("data/0", nil),
		`"0.weight": its storage claims 6`:       with("data/0", make([]byte, 20)),
		"holds no state dict":                    with(pickleRecord, []byte{opNone, opStop}),
		"the pickle is truncated":                with(pickleRecord, unpack("module")[pickleRecord][:100]),
		"the limit is 16777216":                  with(pickleRecord, make([]byte, maxPickleBytes+1)),
		"more than 2000000 opcodes":              with(pickleRecord, bytes.Repeat([]byte{opProto, 2}, maxOpcodes+1)),
		`the key "0.bias" comes twice`:           edited("module", "1.bias", "0.bias"),
		`"0.weight": F32 [3 3] with offset 0`:    edited("module", "K\x02K\x03\x86", "K\x03K\x03\x86"),
		`"0.weight": its description is malfor`:  edited("module", "K\x02K\x03\x86", "K\x06\x85"),
		`"position_ids": with its 2621400 bytes`: edited("views", "K\x01K\x05\x86", "M\xff\xffK\x05\x86"),
	} {
		_, err := Parse(file)
		testkit.Mentions(t, err, want)
	}
}

func TestSizesThatOverflowAreRefused(t *testing.T) {
	for want, v := range map[string]view{
		"overflows":         {shape: []int{math.MaxInt / 2, 4}, strides: []int{0, 0}},
		"strides [":         {shape: []int{5}, strides: []int{math.MaxInt/2 + 1}},
		"offset -1":         {offset: -1},
		"offset 9223372036": {offset: math.MaxInt},
	} {
		v.storage, v.dtype = make([]byte, 16), dtype{"F32", 4}
		testkit.Mentions(t, v.check(), want)
	}
}

func TestDamagedFilesAreRefusedOrConsistent(t *testing.T) {
	widths := map[string]int{}
	for _, types := range []map[global]dtype{storageTypes, newerTypes} {
		for _, d := range types {
			widths[d.name] = d.width
		}
	}
	damage := func(t *rapid.T, data []byte) {
		for range rapid.IntRange(1, 3).Draw(t, "changes") {
			// rapid favours small numbers, and the stride spreads them over the data.
			data[rapid.IntRange(0, 1<<20).Draw(t, "place")*7919%len(data)] = rapid.Byte().Draw(t, "byte")
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"module", "views", "dtypes"}).Draw(t, "fixture")
		whole, records := fixture(name), unpack(name)
		damage(t, whole)
		damage(t, records[pickleRecord])
		for _, file := range [][]byte{whole, pack(records, zip.Store, 0)} {
			tensors, _ := Parse(file)
			for name, tensor := range tensors {
				length := widths[tensor.DType]
				for _, size := range tensor.Shape {
					length *= size
				}
				if length != len(tensor.Data) {
					t.Fatalf("%q is %s %v, with %d bytes", name, tensor.DType, tensor.Shape, len(tensor.Data))
				}
			}
		}
	})
}
