package safetensors

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

// raw returns a file with the given header and a body of zeros.
func raw(header string, bodyLength int) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + string(make([]byte, bodyLength))
}

func encode(t interface{ Fatal(...any) }, entries map[string]Entry, metadata map[string]string) string {
	var file strings.Builder
	if err := Write(&file, entries, metadata); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// spelled returns a file in which each tensor holds the bytes of its name.
func spelled(t *testing.T, names ...string) string {
	entries := map[string]Entry{}
	for _, name := range names {
		entries[name] = Entry{DType: "U8", Shape: []int{len(name)}, Data: []byte(name)}
	}
	return encode(t, entries, map[string]string{"first " + names[0]: "yes"})
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func openFolder(t *testing.T, files map[string]string) *Set {
	t.Helper()
	set, err := OpenDir(folder(t, files))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { set.Close() })
	return set
}

func wantError(t *testing.T, err error, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			t.Errorf("got the error %v, want one with %q", err, fragment)
		}
	}
}

var anyEntries = rapid.MapOfN(rapid.String(), rapid.Custom(func(t *rapid.T) Entry {
	dtype := rapid.SampledFrom(slices.Sorted(maps.Keys(elementBytes))).Draw(t, "dtype")
	shape := rapid.SliceOfN(rapid.IntRange(0, 3), 0, 3).Draw(t, "shape")
	length := elementBytes[dtype]
	for _, size := range shape {
		length *= size
	}
	return Entry{DType: dtype, Shape: shape, Data: rapid.SliceOfN(rapid.Byte(), length, length).Draw(t, "data")}
}), 0, 5)

func TestWrittenFilesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := anyEntries.Draw(t, "entries")
		wantMetadata := rapid.MapOfN(rapid.String(), rapid.String(), 0, 3).Draw(t, "metadata")
		file := []byte(encode(t, want, wantMetadata))
		if string(file) != encode(t, want, wantMetadata) {
			t.Fatal("a second write differs")
		}

		got, metadata, err := parse(file)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || !maps.Equal(metadata, wantMetadata) {
			t.Fatalf("metadata %q; entries: %s", metadata, diff)
		}
		for name, e := range got {
			if offset := int(address(e.Data) - address(file)); len(e.Data) > 0 && offset%elementBytes[e.DType] != 0 {
				t.Fatalf("%q of type %s starts at byte %d", name, e.DType, offset)
			}
		}
	})
}

func TestDamagedFilesAreRefusedOrConsistent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file := []byte(encode(t, anyEntries.Draw(t, "entries"), nil))
		offset := rapid.IntRange(0, len(file)-1).Draw(t, "offset")
		if _, _, err := parse(file[:offset]); err == nil {
			t.Fatal("a truncated file was accepted")
		}
		file[offset] = rapid.SampledFrom([]byte(`0129-",[} `)).Draw(t, "byte")
		entries, _, _ := parse(file)
		for name, e := range entries {
			if err := checkLength(e.DType, e.Shape, len(e.Data)); err != nil {
				t.Fatalf("%q was accepted, but %v", name, err)
			}
		}
	})
}

func TestWriteFollowsTheFormat(t *testing.T) {
	got := encode(t, map[string]Entry{
		"a": {DType: "U8", Shape: []int{1}, Data: []byte{7}},
		"b": {DType: "BF16", Data: []byte{0x80, 0x3f}},
	}, map[string]string{"format": "pt"})
	want := raw(`{"__metadata__":{"format":"pt"},"a":{"dtype":"U8","shape":[1],"data_offsets":[2,3]},`+
		`"b":{"dtype":"BF16","shape":[],"data_offsets":[0,2]}}       `, 0) + "\x80\x3f\x07"
	if got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestWriteRefusesMalformedEntries(t *testing.T) {
	for name, entry := range map[string]Entry{
		"short":     {DType: "F32", Shape: []int{2}, Data: make([]byte, 4)},
		"untyped":   {Data: make([]byte, 4)},
		metadataKey: {DType: "F32", Data: make([]byte, 4)},
	} {
		var file bytes.Buffer
		wantError(t, Write(&file, map[string]Entry{name: entry}, nil), name)
		if file.Len() > 0 {
			t.Errorf("%s: wrote %d bytes", name, file.Len())
		}
	}
}

func TestOpenNamesTheFileAndTheFault(t *testing.T) {
	const a = `"a":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}`
	b := func(dtype, shape, offsets string) string {
		return `{` + a + `,"b":{"dtype":"` + dtype + `","shape":[` + shape + `],"data_offsets":[` + offsets + `]}}`
	}
	for want, file := range map[string]string{
		"empty":                                     "",
		"it has no header":                          "abc",
		"Git LFS pointer":                           "version 1\noid sha256:0\n",
		"the limit is 100000000":                    string(binary.LittleEndian.AppendUint64(nil, maxHeaderBytes+1)),
		"truncated inside its header":               raw(`{`+a+`}`, 8)[:20],
		`truncated: tensor "a" lacks 3 bytes`:       raw(`{`+a+`}`, 5),
		"the last 2 bytes":                          raw(`{`+a+`}`, 10),
		`duplicate object member name "a"`:          raw(`{`+a+`,`+a+`}`, 8),
		metadataKey:                                 raw(`{"__metadata__":{"step":1}}`, 0),
		`"b" overlaps tensor "a"`:                   raw(b("F32", "2", "4,12"), 12),
		`4 bytes before tensor "b"`:                 raw(b("F32", "1", "12,16"), 16),
		`"b" has the impossible byte range`:         raw(b("F32", "1", "12,8"), 12),
		`"b": F32 [2] takes 8 bytes, but it has 4`:  raw(b("F32", "2", "8,12"), 12),
		`"b": shape [4611686018427387904] overflow`: raw(b("F32", "4611686018427387904", "8,8"), 8),
		`"b": shape [-1 -1] has a negative size`:    raw(b("F32", "-1,-1", "8,12"), 12),
		`"b": the data type "Q4"`:                   raw(b("Q4", "1", "8,12"), 12),
		`tensor "b": json`:                          raw(b("F32", "1", "8"), 12),
	} {
		path := filepath.Join(folder(t, map[string]string{"x": file}), "x")
		_, err := Open(path)
		wantError(t, err, path, want)
	}
	_, err := Open(t.TempDir())
	wantError(t, err, "is a folder")
}

const twoShards = `{"metadata": {"total_size": 6}, "weight_map": {"a": "one", "bb": "two", "ccc": "one"}}`

func TestOpenDirJoinsShards(t *testing.T) {
	set := openFolder(t, map[string]string{IndexFile: twoShards, "one": spelled(t, "a", "ccc"), "two": spelled(t, "bb")})
	if got := set.Names(); !slices.Equal(got, []string{"a", "bb", "ccc"}) || len(set.Metadata()) != 2 {
		t.Errorf("names %q, metadata %q", got, set.Metadata())
	}
	for _, name := range set.Names() {
		if entry, ok := set.Get(name); !ok || string(entry.Data) != name {
			t.Errorf("%s holds %q", name, entry.Data)
		}
	}
	if err := errors.Join(set.Close(), set.Close()); err != nil {
		t.Error(err)
	}
	if _, ok := set.Get("a"); ok {
		t.Error("a closed set still hands out views")
	}
}

func TestOpenDirPrefersTheSingleFile(t *testing.T) {
	set := openFolder(t, map[string]string{IndexFile: twoShards, SingleFile: spelled(t, "z")})
	if got := set.Names(); !slices.Equal(got, []string{"z"}) {
		t.Errorf("names %q", got)
	}
}

func TestOpenDirRefusals(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"has neither":                          {},
		"pytorch_model.bin: this is a Git LFS": {TorchSingleFile: "version 1\n"},
		"names no tensor":                      {IndexFile: `{}`},
		`"../one" is outside`:                  {IndexFile: `{"weight_map": {"a": "../one"}}`},
		`"/one" is outside`:                    {IndexFile: `{"weight_map": {"a": "/one"}}`},
		"a shard that is missing":              {IndexFile: twoShards, "one": spelled(t, "a", "ccc")},
		`tensor "ccc" under one, which lacks`:  {IndexFile: twoShards, "one": spelled(t, "a"), "two": spelled(t, "bb")},
		`tensor "a" under two, which holds it`: {IndexFile: twoShards, "one": spelled(t, "a", "ccc"), "two": spelled(t, "a", "bb")},
	} {
		dir := folder(t, files)
		_, err := OpenDir(dir)
		wantError(t, err, dir, want)
	}
}

func TestReleaseLosesNoData(t *testing.T) {
	content := strings.Repeat("weights", 10_000)
	foreign := Entry{DType: "U8", Shape: []int{len(content)}, Data: []byte(content)}
	set := openFolder(t, map[string]string{SingleFile: encode(t, map[string]Entry{"w": foreign}, nil)})
	mapped, _ := set.Get("w")
	for _, entry := range []Entry{mapped, foreign, {}} {
		set.Release(entry)
	}
	if string(mapped.Data) != content || string(foreign.Data) != content {
		t.Error("released data changed")
	}
}
