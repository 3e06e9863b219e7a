package tokenizer_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// formats is what scripts/fixtures/tokenizer_formats.py recorded.
type formats struct {
	SentencePiece map[string][]vector // by folder, from the module's root
	Classes       []struct {
		Family, Name  string
		Patch, Config json.RawMessage
		Vectors       []vector
	}
}

func TestSentencePieceVectors(t *testing.T) {
	for dir, vectors := range readJSON[formats](t, "testdata/formats.json").SentencePiece {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			checkVectors(t, testkit.Must(tokenizer.Load(filepath.Join("..", "..", dir))), vectors)
		})
	}
}

func TestTokenizerClasses(t *testing.T) {
	for _, c := range readJSON[formats](t, "testdata/formats.json").Classes {
		t.Run(c.Name, func(t *testing.T) {
			checkVectors(t, testkit.Must(loadFiles(t, patched(t, c.Family, string(c.Patch)), string(c.Config))), c.Vectors)
		})
	}
}

// changed returns a copy of a family's folder with some files written, or removed if they are empty.
func changed(t *testing.T, family string, files map[string]string) string {
	dir := testkit.Copy(t, modelDir(family))
	for name, contents := range files {
		testkit.Check(os.RemoveAll(filepath.Join(dir, name)))
		if contents != "" {
			testkit.Check(os.WriteFile(filepath.Join(dir, name), []byte(contents), 0o600))
		}
	}
	return dir
}

// qwenAsVocabAndMerges returns a folder with Qwen's tokenizer in the older format.
func qwenAsVocabAndMerges(t *testing.T) string {
	file := readJSON[struct {
		Added []struct {
			ID      int    `json:"id"`
			Content string `json:"content"`
			Special bool   `json:"special"`
		} `json:"added_tokens"`
		Model struct {
			Vocab  json.RawMessage
			Merges [][]string
		}
	}](t, filepath.Join(modelDir("qwen"), "tokenizer.json"))
	added := map[int]any{}
	for _, token := range file.Added {
		added[token.ID] = token
	}
	merges := []string{"#version: 0.2"}
	for _, merge := range file.Model.Merges {
		merges = append(merges, strings.Join(merge, " "))
	}
	config := map[string]any{"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": added}
	return changed(t, "qwen", map[string]string{
		"tokenizer.json":        "",
		"tokenizer_config.json": string(testkit.Must(json.Marshal(config))),
		"vocab.json":            string(file.Model.Vocab),
		"merges.txt":            strings.Join(merges, "\n") + "\n",
	})
}

func TestOtherFormatsEqualTokenizerJSON(t *testing.T) {
	for family, dir := range map[string]string{
		"llava": modelDir("llava-original"), "internvl": modelDir("internvl-original"), "qwen": qwenAsVocabAndMerges(t),
	} {
		want, got := load(t, family), testkit.Must(tokenizer.Load(dir))
		rapid.Check(t, func(t *rapid.T) {
			ids := rapid.SliceOf(rapid.IntRange(0, got.Size()-1)).Draw(t, "ids")
			text := want.Decode(ids)
			if got.Decode(ids) != text {
				t.Fatalf("%s: decoded %q, want %q", family, got.Decode(ids), text)
			}
			text += strings.ReplaceAll(anyText.Draw(t, "text"), "<image>", "<|im_end|>")
			if !slices.Equal(got.Encode(text), want.Encode(text)) {
				t.Fatalf("%s: %q gives %v, want %v", family, text, got.Encode(text), want.Encode(text))
			}
		})
		for id := range got.Size() {
			if got.IsControl(id) != want.IsControl(id) {
				t.Errorf("%s: the formats disagree on whether %d is a control token", family, id)
			}
		}
	}
}

func TestRespelledPieceIsPlainText(t *testing.T) {
	tok, old := load(t, "internvl-original"), "[UNUSED_TOKEN_145]"
	if ids := tok.Encode(old); slices.ContainsFunc(ids, tok.IsControl) || tok.Decode(ids) != old {
		t.Errorf("got %v", ids)
	}
}

func TestNULPieceIsUsed(t *testing.T) {
	tok := load(t, "internvl-original")
	if id, ok := tok.ID("\x00"); !ok || !slices.Equal(tok.Encode("\x00"), []int{id}) {
		t.Errorf("got %v, want the piece %d", tok.Encode("\x00"), id)
	}
}

func TestOldAddedTokens(t *testing.T) {
	tok := testkit.Must(tokenizer.Load(changed(t, "llava-original", map[string]string{
		"added_tokens.json":       `{"<pad>": 510, "<im_start>": 511, "[SEG]": 512}`,
		"special_tokens_map.json": `{"pad_token": {"content": "<pad>"}, "additional_special_tokens": ["<im_start>"]}`,
	})))
	ids := tok.Encode("<pad><im_start>[SEG]")
	if !slices.Equal(ids, []int{510, 511, 512}) || !tok.IsControl(510) || !tok.IsControl(511) || tok.IsControl(512) {
		t.Errorf("got %v, want two control tokens and a plain one from 510 on", ids)
	}
}

func number(field protowire.Number, value uint64) string {
	return string(protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value))
}

func nested(field protowire.Number, contents string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, field, protowire.BytesType), contents))
}

func TestSentencePieceRefusesByName(t *testing.T) {
	model := string(read(t, filepath.Join(modelDir("llava-original"), "tokenizer.model")))
	// In protobuf, a message that comes again updates the first.
	for want, update := range map[string]string{
		"model Unigram":              nested(2, number(3, 1)),
		"treat_whitespace_as_suffix": nested(2, number(24, 1)),
		"normalizer nmt_nfkc":        nested(3, nested(1, "nmt_nfkc")+nested(2, "table")),
		"remove_extra_whitespaces":   nested(3, number(4, 1)),
		"escape_whitespaces":         nested(3, number(5, 0)),
		"denormalizer_spec":          nested(5, nested(2, "table")),
		`UNUSED piece "77"`:          nested(1, nested(1, "77")+number(3, 5)),
	} {
		_, err := tokenizer.Load(changed(t, "llava-original", map[string]string{"tokenizer.model": model + update}))
		testkit.Mentions(t, err, "tokenizer.model: ", want)
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s: got %v, want a refusal", want, err)
		}
	}
}

func TestOtherFormatsNameTheFileAtFault(t *testing.T) {
	model := string(read(t, filepath.Join(modelDir("llava-original"), "tokenizer.model")))
	pieces, words := modelDir("llava-original"), qwenAsVocabAndMerges(t)
	for _, test := range []struct{ dir, name, contents, want string }{
		{pieces, "tokenizer.model", model[:len(model)-1], "not a whole SentencePiece model"},
		{pieces, "tokenizer.model", "version https://git-lfs.github.com/spec/v1\n", "not a whole SentencePiece model"},
		{pieces, "tokenizer.model", nested(1, nested(1, "a")), "settings are missing"},
		{pieces, "tokenizer.model", model + nested(1, ""), "a piece is empty"},
		{pieces, "tokenizer.model", model + nested(1, nested(1, "<s>")), `1 and 510 are both "<s>"`},
		{pieces, "added_tokens.json", `{"<a>": 510`, "EOF"},
		{pieces, "added_tokens.json", `{"<a>": 510, "<b>": 510}`, "two tokens have id 510"},
		{words, "vocab.json", `{"a": 0`, "EOF"},
		{words, "merges.txt", "a b\nc", `"c" is not two tokens`},
		{words, "merges.txt", "", "no merges"},
	} {
		dir := testkit.Copy(t, test.dir)
		testkit.Check(os.WriteFile(filepath.Join(dir, test.name), []byte(test.contents), 0o600))
		_, err := tokenizer.Load(dir)
		testkit.Mentions(t, err, filepath.Join(dir, test.name)+": ", test.want)
	}
}

func TestFolderWithNoUsableFormat(t *testing.T) {
	_, err := tokenizer.Load(changed(t, "llava-original", map[string]string{"tokenizer.model": ""}))
	testkit.Mentions(t, err, "no tokenizer.json, tokenizer.model or vocab.json")
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want a missing file", err)
	}
	_, err = tokenizer.Load(changed(t, "llava-original", map[string]string{"tokenizer.model": "", "vocab.json": "{}"}))
	testkit.Mentions(t, err, `vocab.json with tokenizer_class "LlamaTokenizer"`)
}
