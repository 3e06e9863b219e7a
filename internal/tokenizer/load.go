package tokenizer

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Load reads the tokenizer of a model folder, from tokenizer.json and tokenizer_config.json. Its
// ids are those that the model's processor gives in transformers 5.
func Load(dir string) (*Tokenizer, error) {
	var (
		settings config
		f        file
	)
	if err := readFile(filepath.Join(dir, "tokenizer_config.json"), settings.parse); err != nil {
		return nil, err
	}
	if err := readFile(filepath.Join(dir, "tokenizer.json"), f.parse); err != nil {
		return nil, err
	}
	settings.apply(&f)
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

func readFile(path string, parse func([]byte) error) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := parse(data); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// unsupported returns the error for a setting that is not implemented.
func unsupported(format string, args ...any) error {
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), errors.ErrUnsupported)
}

// file is tokenizer.json.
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

// config is the part of tokenizer_config.json that changes ids.
//
// The "legacy" setting is not among them. LlavaProcessor runs tokenizer.json as it stands, so
// LLaVA-1.5 has a space token after <image> although its config says legacy is false.
type config struct {
	TokenizerClass     string               `json:"tokenizer_class"`
	ProcessorClass     string               `json:"processor_class"`
	AddPrefixSpace     bool                 `json:"add_prefix_space"`
	SplitSpecialTokens bool                 `json:"split_special_tokens"`
	AddedTokens        map[int32]addedToken `json:"added_tokens_decoder"`
}

func (c *config) parse(data []byte) error {
	if err := json.Unmarshal(data, c); err != nil {
		return err
	}
	if c.SplitSpecialTokens {
		return unsupported("split_special_tokens")
	}
	return nil
}

// apply makes the changes that transformers makes when it loads f.
func (c *config) apply(f *file) {
	f.Truncation, f.Padding = nil, nil

	// GPT2Tokenizer keeps only the file's vocabulary and merges. SmolVLM so loses its Digits
	// stage, which shows where a run of white space comes before a number.
	if c.ProcessorClass == "Idefics3Processor" && strings.HasPrefix(c.TokenizerClass, "GPT2Tokenizer") {
		byteLevel := &stage{Type: "ByteLevel", AddPrefixSpace: &c.AddPrefixSpace}
		f.Normalizer, f.PreTokenizer, f.Decoder = nil, byteLevel, byteLevel
	}

	f.AddedTokens = slices.DeleteFunc(f.AddedTokens, func(token addedToken) bool {
		_, overridden := c.AddedTokens[token.ID]
		return overridden
	})
	for id, token := range c.AddedTokens {
		token.ID = id
		f.AddedTokens = append(f.AddedTokens, token)
	}
}
