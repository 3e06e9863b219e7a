package tokenizer_test

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// vector is what Python makes of a text.
type vector struct {
	Text    string
	IDs     []int
	Decoded string
}

// TestPipelines holds each supported setting to what scripts/fixtures/tokenizer.py recorded.
func TestPipelines(t *testing.T) {
	type pipeline struct {
		Family, Name string
		Patch        json.RawMessage
		Vectors      []vector
	}
	for _, p := range readJSON[[]pipeline](t, "testdata/pipelines.json") {
		t.Run(p.Family+"/"+p.Name, func(t *testing.T) {
			checkVectors(t, parse(t, patched(t, p.Family, string(p.Patch))), p.Vectors)
		})
	}
}

// families have tokenizers that give text back unchanged. Qwen's composes accents.
var families = []string{"llava", "smolvlm", "internvl", "llava-original", "internvl-original"}

func modelDir(family string) string {
	return filepath.Join("..", "..", "testdata", "models", family)
}

func load(t testing.TB, family string) *tokenizer.Tokenizer {
	t.Helper()
	tok, err := tokenizer.Load(modelDir(family))
	testkit.Check(err)
	return tok
}

// patched returns a tiny tokenizer.json with the patch's keys replaced, its model updated, and its
// added tokens appended.
func patched(t testing.TB, family, patch string) []byte {
	t.Helper()
	file := readJSON[map[string]any](t, filepath.Join(modelDir(family), "tokenizer.json"))
	var changes map[string]any
	testkit.Check(json.Unmarshal([]byte(patch), &changes))
	for key, value := range changes {
		switch key {
		case "model":
			maps.Copy(file[key].(map[string]any), value.(map[string]any))
		case "added_tokens":
			file[key] = append(file[key].([]any), value.([]any)...)
		default:
			file[key] = value
		}
	}
	data, err := json.Marshal(file)
	testkit.Check(err)
	return data
}

func checkVectors(t *testing.T, tok *tokenizer.Tokenizer, vectors []vector) {
	t.Helper()
	if len(vectors) == 0 {
		t.Fatal("no vectors")
	}
	for _, v := range vectors {
		if got := tok.Encode(v.Text); !slices.Equal(got, v.IDs) {
			t.Errorf("Encode(%+q) = %v, want %v", v.Text, got, v.IDs)
		}
		if got := tok.Decode(v.IDs); got != v.Decoded {
			t.Errorf("Decode(%v) = %+q, want %+q", v.IDs, got, v.Decoded)
		}
	}
}

func readJSON[T any](t testing.TB, path string) (value T) {
	t.Helper()
	testkit.Check(json.Unmarshal(read(t, path), &value))
	return value
}
