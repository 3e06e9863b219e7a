package tokenizer_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

func TestParseRefusesByName(t *testing.T) {
	for want, patch := range map[string]string{
		"truncation":                `{"truncation": {"max_length": 8}}`,
		"padding":                   `{"padding": {"pad_id": 0}}`,
		"model Unigram":             `{"model": {"type": "Unigram", "vocab": [["a", -1.5]], "merges": null}}`,
		"dropout":                   `{"model": {"dropout": 0.1}}`,
		"continuing_subword_prefix": `{"model": {"continuing_subword_prefix": "##"}}`,
		"end_of_word_suffix":        `{"model": {"end_of_word_suffix": "</w>"}}`,
		"normalizer Lowercase":      `{"normalizer": {"type": "Sequence", "normalizers": [{"type": "Lowercase"}]}}`,
		"Replace with a Regex":      `{"normalizer": {"type": "Replace", "pattern": {"Regex": " +"}, "content": " "}}`,
		"pre_tokenizer Whitespace":  `{"pre_tokenizer": {"type": "Whitespace"}}`,
		"behavior Removed":          `{"pre_tokenizer": {"type": "Split", "pattern": {"String": " "}, "behavior": "Removed"}}`,
		"prepend_scheme last":       `{"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "last"}}`,
		"no decoder":                `{"decoder": null}`,
		"decoder WordPiece":         `{"decoder": {"type": "WordPiece"}}`,
		"decoder Strip":             `{"decoder": {"type": "Strip", "content": " ", "start": 1}}`,
		"Strip with stop":           `{"decoder": {"type": "Strip", "content": " ", "stop": 1}}`,
		"<x> with normalized":       `{"added_tokens": [{"id": 512, "content": "<x>", "special": true, "normalized": true}]}`,
	} {
		_, err := tokenizer.Parse(patched(t, "llava", patch))
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal of %s", patch, err, want)
		}
	}
}

func TestParseReportsBrokenFiles(t *testing.T) {
	for want, patch := range map[string]string{
		"vocabulary is empty": `{"model": {"vocab": {}}}`,
		"no gap or repeat":    `{"model": {"vocab": {"a": 0, "b": 7}}}`,
		`merge ["t" "猫"]`:     `{"model": {"merges": ["t 猫"]}}`,
		`unk_token "<nope>"`:  `{"model": {"unk_token": "<nope>"}}`,
		`"<x>" has id 900`:    `{"added_tokens": [{"id": 900, "content": "<x>"}]}`,
		"token 512 is empty":  `{"added_tokens": [{"id": 512, "content": ""}]}`,
		"Split pattern":       `{"pre_tokenizer": {"type": "Split", "pattern": {"Regex": "("}, "behavior": "Isolated"}}`,
	} {
		_, err := tokenizer.Parse(patched(t, "llava", patch))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %s", patch, err, want)
		}
	}
}

func loadFiles(t *testing.T, file []byte, config string) (*tokenizer.Tokenizer, error) {
	t.Helper()
	dir := t.TempDir()
	testkit.Check(os.WriteFile(filepath.Join(dir, "tokenizer.json"), file, 0o600))
	testkit.Check(os.WriteFile(filepath.Join(dir, "tokenizer_config.json"), []byte(config), 0o600))
	return tokenizer.Load(dir)
}

func TestLoadFollowsTheConfig(t *testing.T) {
	file := patched(t, "llava", `{"truncation": {"max_length": 1}}`)
	tok, err := loadFiles(t, file, `{"added_tokens_decoder": {
		"510": {"content": "<image>", "special": true, "rstrip": true},
		"512": {"content": "[SEG]", "special": true}}}`)
	testkit.Check(err)
	if got, want := tok.Encode("<image>  [SEG]"), []int{510, 512}; !slices.Equal(got, want) || tok.Size() != 513 {
		t.Errorf("got %v of %d tokens, want %v of 513", got, tok.Size(), want)
	}
}

func TestLoadNamesTheFileAtFault(t *testing.T) {
	file := patched(t, "llava", `{}`)
	_, cutShort := loadFiles(t, file[:len(file)/2], `{}`)
	_, refused := loadFiles(t, file, `{"split_special_tokens": true}`)
	for want, err := range map[string]error{
		"tokenizer.json: ": cutShort,
		"tokenizer_config.json: split_special_tokens": refused,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
