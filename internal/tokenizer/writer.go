package tokenizer

import (
	"slices"
	"strings"
)

// Writer encodes a sequence that mixes trusted markup with plain text, in one pass.
//
// Text runs on from one call to the next, so the ids are those of the joined text, except that
// plain text never turns into a control token. An added token is found, and swallows white space,
// only within one call.
type Writer struct {
	tokenizer *Tokenizer
	ids       []int
	pending   []byte // text that is not encoded yet, since more may follow
	at        place  // what comes before pending
	scratch   chain
}

// NewWriter starts a sequence. The given ids, such as a start token, come before the text without
// being a part of it.
func (t *Tokenizer) NewWriter(start ...int) *Writer {
	return &Writer{tokenizer: t, ids: slices.Clone(start)}
}

// Markup writes text in which control tokens are recognized.
func (w *Writer) Markup(text string) {
	w.write(text, w.tokenizer.added.inMarkup)
}

// Text writes plain text.
func (w *Writer) Text(text string) {
	w.write(text, w.tokenizer.added.inPlainText)
}

// Token writes one token by its id.
func (w *Writer) Token(id int) {
	w.ids = append(w.IDs(), id)
	w.at = afterSplit
}

// Offset returns the index of the next token. No token reaches across this point, so the ids
// before it stay the same whatever is written next.
func (w *Writer) Offset() int {
	return len(w.IDs())
}

// IDs returns the ids of all that was written.
func (w *Writer) IDs() []int {
	w.flush()
	return w.ids
}

func (w *Writer) write(text string, added matcher) {
	for before, token := range added.cut(strings.ToValidUTF8(text, replacement)) {
		w.pending = append(w.pending, before...)
		if token != nil {
			w.Token(int(token.ID))
		}
	}
}

func (w *Writer) flush() {
	if len(w.pending) == 0 {
		return
	}
	t := w.tokenizer
	text := t.normalize.apply(string(w.pending), w.at)
	w.pending = w.pending[:0]
	for before, token := range t.added.inNormalized.cut(text) {
		if before != "" {
			for _, word := range t.split.words(before, w.at) {
				w.ids = t.model.encode(w.ids, word, &w.scratch)
			}
			w.at = midText
		}
		if token != nil {
			w.Token(int(token.ID))
		}
	}
}
