package tokenizer

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// config is the part of tokenizer_config.json that changes ids.
type config struct {
	TokenizerClass     string               `json:"tokenizer_class"`
	ProcessorClass     string               `json:"processor_class"`
	AddPrefixSpace     *bool                `json:"add_prefix_space"` // each class has its own default
	Legacy             bool                 `json:"legacy"`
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

func (c *config) class() string {
	return strings.TrimSuffix(c.TokenizerClass, "Fast")
}

// apply makes the changes that transformers makes when it loads the tokenizer.json f.
//
// A tokenizer class keeps only the file's vocabulary and merges, and brings its own pipeline.
// LlavaProcessor and LlavaNextProcessor ignore the class and run the file as it stands, so
// LLaVA-1.5 has a space token after <image> although its config says legacy is false.
func (c *config) apply(f *file) {
	f.Truncation, f.Padding = nil, nil
	switch [2]string{c.ProcessorClass, c.class()} {
	case [2]string{"Idefics3Processor", "GPT2Tokenizer"}:
		c.useGPT2Pipeline(f)
	case [2]string{"Qwen2_5_VLProcessor", "Qwen2Tokenizer"}, [2]string{"InternVLProcessor", "Qwen2Tokenizer"}:
		c.useQwen2Pipeline(f)
	case [2]string{"InternVLProcessor", "LlamaTokenizer"}:
		c.useLlamaPipeline(f)
	}
	c.overrideAddedTokens(f)
}

// useGPT2Pipeline costs SmolVLM its Digits stage, which shows where a run of white space comes
// before a number.
func (c *config) useGPT2Pipeline(f *file) {
	f.Normalizer, f.PreTokenizer, f.Decoder = nil, c.byteLevel(), c.byteLevel()
}

// qwen2Words is the pattern that Qwen2Tokenizer splits by.
const qwen2Words = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`

func (c *config) useQwen2Pipeline(f *file) {
	split, spell := &stage{Type: "Split", Behavior: "Isolated"}, c.byteLevel()
	split.Pattern.Regex, spell.UseRegex = qwen2Words, new(false)
	f.Normalizer, f.Decoder = &stage{Type: "NFC"}, spell
	f.PreTokenizer = &stage{Type: "Sequence", PreTokenizers: []*stage{split, spell}}
	f.Model = modelFile{Vocab: f.Model.Vocab, Merges: f.Model.Merges}
}

func (c *config) useLlamaPipeline(f *file) {
	mark := &stage{Type: "Metaspace", Replacement: spaceMark, AddPrefixSpace: c.AddPrefixSpace, Split: new(false)}
	if !c.Legacy {
		mark.PrependScheme = "first"
	}
	f.Normalizer, f.PreTokenizer, f.Decoder = nil, mark, newPieceDecoder(enabled(c.AddPrefixSpace))
	f.Model = modelFile{Vocab: f.Model.Vocab, Merges: f.Model.Merges, ByteFallback: true}
}

func (c *config) byteLevel() *stage {
	return &stage{Type: "ByteLevel", AddPrefixSpace: new(c.AddPrefixSpace != nil && *c.AddPrefixSpace)}
}

func (c *config) overrideAddedTokens(f *file) {
	f.AddedTokens = slices.DeleteFunc(f.AddedTokens, func(token addedToken) bool {
		_, overridden := c.AddedTokens[token.ID]
		return overridden
	})
	for id, token := range c.AddedTokens {
		token.ID = id
		f.AddedTokens = append(f.AddedTokens, token)
	}
}
