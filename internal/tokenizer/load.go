package tokenizer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Load reads the tokenizer of a model folder, from tokenizer_config.json and the first of:
//
//   - tokenizer.json, with the ids that the model's processor gives in transformers 5
//   - tokenizer.model, with the ids that SentencePiece gives the text between added tokens
//   - vocab.json and merges.txt, for Qwen2Tokenizer
func Load(dir string) (*Tokenizer, error) {
	f, err := folder(dir).readTokenizer()
	if err != nil {
		return nil, err
	}
	t, err := f.build()
	if err != nil {
		return nil, fmt.Errorf("tokenizer in %s: %w", dir, err)
	}
	return t, nil
}

// Parse returns the tokenizer that the contents of a tokenizer.json describe.
func Parse(data []byte) (*Tokenizer, error) {
	var f file
	if err := f.parse(data); err != nil {
		return nil, err
	}
	return f.build()
}

// unsupported returns the error for a setting that is not implemented.
func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), errors.ErrUnsupported)
}

// file is tokenizer.json, which the other formats are translated into.
type file struct {
	Truncation   any          `json:"truncation"`
	Padding      any          `json:"padding"`
	AddedTokens  []addedToken `json:"added_tokens"`
	Normalizer   *stage       `json:"normalizer"`
	PreTokenizer *stage       `json:"pre_tokenizer"`
	Model        modelFile    `json:"model"`
	Decoder      *stage       `json:"decoder"`
}

func (f *file) parse(data []byte) error {
	// Looking for duplicates in a vocabulary would take as long as reading it.
	err := json.Unmarshal(data, f, jsontext.AllowDuplicateNames(true))
	// Other models lay their vocabulary out differently, so their type explains the error.
	if f.Model.Type != "" && f.Model.Type != "BPE" {
		return unsupported("model %s", f.Model.Type)
	}
	return err
}

func (f *file) build() (*Tokenizer, error) {
	if f.Truncation != nil {
		return nil, unsupported("truncation")
	}
	if f.Padding != nil {
		return nil, unsupported("padding")
	}
	var (
		t   Tokenizer
		err error
	)
	if t.normalize, err = newNormalizer(f.Normalizer.flatten()); err != nil {
		return nil, err
	}
	if t.split, err = newSplitter(f.PreTokenizer.flatten()); err != nil {
		return nil, err
	}
	if t.decoder, err = newDecoder(f.Decoder.flatten()); err != nil {
		return nil, err
	}
	if t.vocab, err = newVocabulary(f.Model.Vocab, f.AddedTokens); err != nil {
		return nil, err
	}
	if t.added, err = newAddedTokens(f.AddedTokens, t.normalize, t.vocab); err != nil {
		return nil, err
	}
	if t.model, err = newBPE(&f.Model, t.vocab); err != nil {
		return nil, err
	}
	return &t, nil
}

// stage is a normalizer, pre-tokenizer or decoder. Its type says which fields apply.
type stage struct {
	Type string `json:"type"`

	// Sequence
	Normalizers   []*stage `json:"normalizers"`
	PreTokenizers []*stage `json:"pretokenizers"`
	Decoders      []*stage `json:"decoders"`

	// Prepend, Replace, Split, Strip
	Prepend string `json:"prepend"`
	Pattern struct {
		String string `json:"String"`
		Regex  string `json:"Regex"`
	} `json:"pattern"`
	Content  string `json:"content"`
	Behavior string `json:"behavior"`
	Start    int    `json:"start"`
	Stop     int    `json:"stop"`

	// Metaspace, ByteLevel, Digits. A nil flag is true.
	Replacement      string `json:"replacement"`
	PrependScheme    string `json:"prepend_scheme"`
	Split            *bool  `json:"split"`
	AddPrefixSpace   *bool  `json:"add_prefix_space"`
	UseRegex         *bool  `json:"use_regex"`
	IndividualDigits bool   `json:"individual_digits"`
}

func enabled(flag *bool) bool {
	return flag == nil || *flag
}

// flatten returns the stages in the order they run, with sequences unpacked.
func (s *stage) flatten() []*stage {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		return []*stage{s}
	}
	var stages []*stage
	for _, inner := range slices.Concat(s.Normalizers, s.PreTokenizers, s.Decoders) {
		stages = append(stages, inner.flatten()...)
	}
	return stages
}
