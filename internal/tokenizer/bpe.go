package tokenizer

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// modelFile is the "model" of tokenizer.json.
type modelFile struct {
	Type                    string           `json:"type"`
	Dropout                 float64          `json:"dropout"`
	UnkToken                string           `json:"unk_token"`
	ContinuingSubwordPrefix string           `json:"continuing_subword_prefix"`
	EndOfWordSuffix         string           `json:"end_of_word_suffix"`
	FuseUnk                 bool             `json:"fuse_unk"`
	ByteFallback            bool             `json:"byte_fallback"`
	IgnoreMerges            bool             `json:"ignore_merges"`
	Vocab                   map[string]int32 `json:"vocab"`
	Merges                  []mergeRule      `json:"merges"`

	ranks []int32 // of each merge, where some may tie; otherwise a merge's rank is its index
}

// parseMerges reads merges.txt.
func (f *modelFile) parseMerges(data []byte) error {
	for line := range strings.Lines(string(data)) {
		if strings.HasPrefix(line, "#version") {
			continue
		}
		tokens := strings.Fields(line)
		if len(tokens) == 0 {
			continue
		}
		if len(tokens) != 2 {
			return fmt.Errorf("the line %q is not two tokens", line)
		}
		f.Merges = append(f.Merges, mergeRule(tokens))
	}
	if len(f.Merges) == 0 {
		return errors.New("there are no merges")
	}
	return nil
}

// mergeRule is two tokens, stored as ["a", "b"] or, in older files, as "a b".
type mergeRule [2]string

func (r *mergeRule) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '"' {
		return json.UnmarshalDecode(dec, (*[2]string)(r))
	}
	joined, err := dec.ReadToken()
	if err != nil {
		return err
	}
	r[0], r[1], _ = strings.Cut(joined.String(), " ")
	return nil
}

// none stands for a missing token or neighbour.
const none = -1

// bpe is the byte-pair model. It turns a word into tokens, and never into a control token other
// than the unknown one.
type bpe struct {
	vocab        *vocabulary
	merges       map[pair]merge
	byteIDs      map[byte]int32 // the <0xNN> tokens that spell a character outside the vocabulary
	unknown      int32
	fuseUnknown  bool
	ignoreMerges bool // a word in the vocabulary is one token, whatever the merges say
}

type pair struct{ left, right int32 }

// merge is what a pair turns into. Lower ranks go first.
type merge struct{ rank, id int32 }

func newBPE(f *modelFile, vocab *vocabulary) (*bpe, error) {
	switch {
	case f.Dropout != 0:
		return nil, unsupported("BPE with dropout")
	case f.ContinuingSubwordPrefix != "":
		return nil, unsupported("BPE with continuing_subword_prefix")
	case f.EndOfWordSuffix != "":
		return nil, unsupported("BPE with end_of_word_suffix")
	}
	m := &bpe{
		vocab:        vocab,
		merges:       make(map[pair]merge, len(f.Merges)),
		byteIDs:      map[byte]int32{},
		unknown:      none,
		fuseUnknown:  f.FuseUnk,
		ignoreMerges: f.IgnoreMerges,
	}
	for i, rule := range f.Merges {
		rank := int32(i)
		if f.ranks != nil {
			rank = f.ranks[i]
		}
		left, hasLeft := vocab.ids[rule[0]]
		right, hasRight := vocab.ids[rule[1]]
		id, hasResult := vocab.ids[rule[0]+rule[1]]
		if !hasLeft || !hasRight || !hasResult {
			return nil, fmt.Errorf("merge %q needs a token that is not in the vocabulary", rule)
		}
		if !vocab.control[id] {
			m.merges[pair{left, right}] = merge{rank, id}
		}
	}
	if f.UnkToken != "" {
		var ok bool
		if m.unknown, ok = vocab.ids[f.UnkToken]; !ok {
			return nil, fmt.Errorf("unk_token %q is not in the vocabulary", f.UnkToken)
		}
	}
	if f.ByteFallback {
		for b := range 256 {
			id, ok := vocab.ids[fmt.Sprintf("<0x%02X>", b)]
			if !ok {
				return nil, unsupported("byte_fallback without the token <0x%02X>", b)
			}
			m.byteIDs[byte(b)] = id
		}
	}
	return m, nil
}

// encode appends the tokens of word to ids. The chain is scratch space.
func (m *bpe) encode(ids []int, word string, c *chain) []int {
	if m.ignoreMerges {
		if id, ok := m.vocab.ordinary(word); ok {
			return append(ids, int(id))
		}
	}
	c.reset(len(word))
	m.spell(word, c)
	c.mergeAll(m.merges)
	return c.appendTo(ids)
}

// spell adds the characters of word to the chain. With no byte fallback and no unknown token, a
// character outside the vocabulary is dropped.
func (m *bpe) spell(word string, c *chain) {
	for word != "" {
		_, size := utf8.DecodeRuneInString(word)
		id, known := m.vocab.ordinary(word[:size])
		switch {
		case known:
			c.add(id)
		case len(m.byteIDs) > 0:
			for i := range size {
				c.add(m.byteIDs[word[i]])
			}
		case m.unknown != none && (!m.fuseUnknown || !c.endsWith(m.unknown)):
			c.add(m.unknown)
		}
		word = word[size:]
	}
}
