package table

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

const sample = "testdata/parquet/default.parquet"

func collect(each func(context.Context, string, Choice, func(Row) error) error, path string, choose Choice) (rows []Row, err error) {
	err = each(context.Background(), path, choose, func(row Row) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

func save(t *testing.T, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	testkit.Check(os.WriteFile(path, content, 0o666))
	return path
}

// plain spells a value as scripts/fixtures/tables.py does.
func plain(value any) any {
	switch value := value.(type) {
	case int64:
		return fmt.Sprint("int ", value)
	case string:
		return "str " + value
	case []byte:
		return fmt.Sprintf("bytes %x", value)
	case []any:
		for i, item := range value {
			value[i] = plain(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = plain(item)
		}
	}
	return value
}

func TestParquetEqualsPyarrow(t *testing.T) {
	var want []any
	testkit.Check(jsonfile.Read("testdata/rows.json", &want))
	rows := testkit.Must(collect(EachParquet, "testdata/parquet", nil))
	files := []string{"default", "item-lists", "small-pages"}
	if len(rows) != len(files)*len(want) {
		t.Fatalf("got %d rows", len(rows))
	}
	for i, row := range rows {
		if filepath.Base(row.File) != files[i/len(want)]+".parquet" || row.Place != fmt.Sprint("row ", i%len(want)+1) {
			t.Errorf("row %d is at %s, %s", i, row.File, row.Place)
		}
		if diff := cmp.Diff(want[i%len(want)], plain(row.Cells)); diff != "" {
			t.Errorf("%s, %s: %s", row.File, row.Place, diff)
		}
	}
}

func TestParquetChoice(t *testing.T) {
	rows := testkit.Must(collect(EachParquet, sample, func(names []string) bool {
		return slices.Contains([]string{"image.path", "turns.words"}, strings.Join(names, "."))
	}))
	want := map[string]any{"image": map[string]any{"path": nil}, "turns": []any{
		map[string]any{"words": []any{"a", "b"}}, map[string]any{"words": []any{}}, map[string]any{"words": nil},
	}}
	if diff := cmp.Diff(want, rows[0].Cells); diff != "" {
		t.Error(diff)
	}
}

// oldList is a list with no middle level, which pyarrow does not write.
type oldList struct{ parquet.Group }

func (oldList) Type() parquet.Type { return parquet.List(parquet.String()).Type() }

func TestTwoLevelLists(t *testing.T) {
	number := parquet.Int(64)
	var file bytes.Buffer
	writer := parquet.NewWriter(&file, parquet.NewSchema("", parquet.Group{
		"bare":    parquet.Repeated(number),
		"numbers": oldList{parquet.Group{"element": parquet.Repeated(number)}},
		"structs": oldList{parquet.Group{"array": parquet.Repeated(parquet.Group{"n": number})}},
	}))
	var row parquet.Row
	for column := range 3 {
		row = append(row, parquet.Int64Value(1).Level(0, 1, column), parquet.Int64Value(2).Level(1, 1, column))
	}
	testkit.Must(writer.WriteRows([]parquet.Row{row}))
	testkit.Check(writer.Close())

	both := []any{int64(1), int64(2)}
	want := map[string]any{"bare": both, "numbers": both, "structs": []any{map[string]any{"n": both[0]}, map[string]any{"n": both[1]}}}
	if diff := cmp.Diff(want, testkit.Must(collect(EachParquet, save(t, "old", file.Bytes()), nil))[0].Cells); diff != "" {
		t.Error(diff)
	}
}

func TestUnusableParquet(t *testing.T) {
	sound := testkit.Must(os.ReadFile(sample))
	holed := slices.Clone(sound)
	clear(holed[4:400])
	for path, want := range map[string]string{
		save(t, "empty", nil):                 "not a Parquet file",
		save(t, "half", sound[:len(sound)/2]): "not a Parquet file",
		save(t, "holed", holed):               "row 1 is damaged: column id",
		"testdata":                            "no .parquet files",
	} {
		_, err := collect(EachParquet, path, nil)
		testkit.Mentions(t, err, path, want)
	}
}

func TestParquetStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := EachParquet(ctx, sample, nil, func(Row) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTSV(t *testing.T) {
	blob := strings.Repeat("A", 1<<20)
	var file bytes.Buffer
	zipped := gzip.NewWriter(&file)
	fmt.Fprint(zipped, "\ufeff\tquestion \timage\r\n0\t\"Is it \"\"a\"\"?\r\nOr\tnot?\"\t", blob, "\r\n\t\t\r\n\r\n1\t5\" tall?\tNone")
	testkit.Check(zipped.Close())
	path := save(t, "a.TSV.GZ", file.Bytes())
	want := []Row{
		{path, "line 2", map[string]any{"question": "Is it \"a\"?\nOr\tnot?", "image": blob}},
		{path, "line 6", map[string]any{"question": `5" tall?`, "image": "None"}},
	}
	if !cmp.Equal(want, testkit.Must(collect(EachTSV, path, nil))) {
		t.Error("the rows differ")
	}
	if rows := testkit.Must(collect(EachTSV, path, func(names []string) bool { return names[0] != "image" })); len(rows[0].Cells) != 1 {
		t.Errorf("got %d cells", len(rows[0].Cells))
	}
	for path, want := range map[string]string{
		save(t, "a.tsv", []byte("a\tb\n1\t2\n\"3\t4\n5\t6\n")): "line 3 has 1 cell(s), but the header has 2",
		save(t, "a.tsv", []byte("a\ta\n")):                     `two columns named "a"`,
		save(t, "a.tsv.gz", file.Bytes()[:file.Len()-20]):      "unexpected EOF",
	} {
		_, err := collect(EachTSV, path, nil)
		testkit.Mentions(t, err, path, want)
	}
}

func TestTSVKeepsAnyCell(t *testing.T) {
	path := save(t, "a.tsv", nil)
	rapid.Check(t, func(t *rapid.T) {
		cell := rapid.StringOf(rapid.SampledFrom([]rune("a\"\t\n é"))).Draw(t, "cell")
		var text bytes.Buffer
		writer := csv.NewWriter(&text)
		writer.Comma = '\t'
		testkit.Check(writer.WriteAll([][]string{{"cell", "n"}, {cell, "1"}}))
		testkit.Check(os.WriteFile(path, text.Bytes(), 0o666))
		if got := testkit.Must(collect(EachTSV, path, nil))[0].Cells["cell"]; got != cell {
			t.Errorf("got %q", got)
		}
	})
}
