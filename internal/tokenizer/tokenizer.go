// Package tokenizer runs the byte-pair tokenizers that Hugging Face stores in tokenizer.json,
// and those of SentencePiece.
//
// Text passes through four stages: added tokens are cut out, the rest is normalized and split
// into words, and each word is merged into tokens. The ids are those of the Python tokenizers
// library. A setting that is not implemented is an error when the file is loaded.
//
// The file's post-processor is not run: the prompt's template decides what starts and ends a
// sequence.
package tokenizer

// Tokenizer turns text into token ids and back. It is safe for concurrent use.
type Tokenizer struct {
	vocab     *vocabulary
	added     addedTokens
	normalize normalizer
	split     splitter
	model     *bpe
	decoder   decoder
}

// Encode returns the ids of text. Text that spells a control token becomes that token; use a
// [Writer] for text that must stay text.
func (t *Tokenizer) Encode(text string) []int {
	w := t.NewWriter()
	w.Markup(text)
	return w.IDs()
}

// Decode returns the text of ids, control tokens included. Ids outside the vocabulary give no
// text, and bytes that form no character give U+FFFD.
func (t *Tokenizer) Decode(ids []int) string {
	stream := t.NewStream()
	for _, id := range ids {
		stream.push(id)
	}
	return stream.Flush()
}

// ID returns the id of a token, spelled as in the vocabulary.
func (t *Tokenizer) ID(token string) (int, bool) {
	id, ok := t.vocab.ids[token]
	return int(id), ok
}

// IsControl reports whether id is a control token, which tokenizer.json calls special.
func (t *Tokenizer) IsControl(id int) bool {
	return t.vocab.has(id) && t.vocab.control[id]
}

// Size returns the number of tokens, added ones included. A model's head may have more rows.
func (t *Tokenizer) Size() int {
	return len(t.vocab.tokens)
}
