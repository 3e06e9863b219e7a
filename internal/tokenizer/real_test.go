package tokenizer_test

import (
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// realFile returns the path of a published tokenizer's file, or skips the test.

var realTokenizers = map[string]string{"llava": "llava.tokenizer.json", "qwen2": "qwen2.tokenizer.json.gz"}

func TestRealVectors(t *testing.T) {
	for name, file := range realTokenizers {
		t.Run(name, func(t *testing.T) {
			tok := parse(t, read(t, testkit.RealData(t, "tokenizers", file)))
			checkVectors(t, tok, readJSON[[]vector](t, testkit.RealData(t, "tokenizers", name+".vectors.json.gz")))
		})
	}
}

func BenchmarkParse(b *testing.B) {
	for name, file := range realTokenizers {
		b.Run(name, func(b *testing.B) {
			data := read(b, testkit.RealData(b, "tokenizers", file))
			for b.Loop() {
				parse(b, data)
			}
		})
	}
}

func BenchmarkEncode(b *testing.B) {
	texts := map[string]string{
		"row":      "What color is the small umbrella to the left of the 2 people? The umbrella is red and white.",
		"unbroken": strings.Repeat("abcdefghij", 100_000),
		"spaces":   strings.Repeat(" ", 1_000_000),
	}
	for name, file := range realTokenizers {
		tok := parse(b, read(b, testkit.RealData(b, "tokenizers", file)))
		for shape, text := range texts {
			b.Run(name+"/"+shape, func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					tok.Encode(text)
				}
			})
		}
	}
}

// read returns a file's contents, unpacked if its name ends in .gz.
func read(t testing.TB, path string) []byte {
	t.Helper()
	f, err := os.Open(path)
	testkit.Check(err)
	defer f.Close()
	var r io.Reader = f
	if strings.HasSuffix(path, ".gz") {
		r, err = gzip.NewReader(f)
		testkit.Check(err)
	}
	data, err := io.ReadAll(r)
	testkit.Check(err)
	return data
}

func parse(t testing.TB, data []byte) *tokenizer.Tokenizer {
	t.Helper()
	tok, err := tokenizer.Parse(data)
	testkit.Check(err)
	return tok
}
