package tokenizer_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// vector is what Python makes of a text.
type vector struct {
	Text    string
	IDs     []int
	Decoded string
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
	must(t, json.Unmarshal(read(t, path), &value))
	return value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
