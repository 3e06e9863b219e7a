package tokenizer

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// replacement stands for bytes that are not UTF-8.
const replacement = string(utf8.RuneError)

// decoder is the file's decoder in a form that can stream: steps that turn one token into bytes,
// and what to strip from the start of the whole text.
type decoder struct {
	steps      []func(token string, first bool) string
	perByte    bool // a broken character gives a replacement for each byte, not one in all
	strip      string
	stripCount int
}

func newDecoder(stages []*stage) (decoder, error) {
	var d decoder
	if len(stages) == 0 {
		return d, unsupported("a tokenizer with no decoder")
	}
	var (
		makesBytes bool // tokens may now hold parts of characters
		fused      bool // the tokens are now one text
	)
	for _, s := range stages {
		perToken := !makesBytes && !fused
		switch {
		case s.Type == "Replace" && perToken:
			replace, err := newReplace(s)
			if err != nil {
				return d, err
			}
			d.addStep(replace)
		case s.Type == "Metaspace" && perToken:
			scheme, err := s.prependScheme()
			if err != nil {
				return d, err
			}
			d.steps = append(d.steps, func(token string, first bool) string {
				if first && scheme != "never" {
					return strings.ReplaceAll(token, s.Replacement, "")
				}
				return strings.ReplaceAll(token, s.Replacement, " ")
			})
		case s.Type == "ByteFallback" && perToken:
			d.addStep(unspellByteToken)
			d.perByte, makesBytes = true, true
		case s.Type == "ByteLevel" && perToken:
			d.addStep(unspellBytes)
			fused = true
		case s.Type == "Fuse":
			fused = true
		case s.Type == "Strip" && s.Stop != 0:
			return d, unsupported("decoder Strip with stop")
		case s.Type == "Strip" && fused && d.stripCount == 0:
			d.strip, d.stripCount = s.Content, s.Start
		default:
			return d, unsupported("decoder %s at this place in the pipeline", s.Type)
		}
	}
	return d, nil
}

func (d *decoder) addStep(step func(token string) string) {
	d.steps = append(d.steps, func(token string, _ bool) string { return step(token) })
}

// unspellByteToken turns <0xNN> into its byte, and leaves other tokens alone.
func unspellByteToken(token string) string {
	if len(token) == len("<0xNN>") && strings.HasPrefix(token, "<0x") && token[5] == '>' {
		if b, err := strconv.ParseUint(token[3:5], 16, 8); err == nil {
			return string([]byte{byte(b)})
		}
	}
	return token
}

// Stream decodes tokens as they are generated. Joined, its pieces are what [Tokenizer.Decode]
// gives for the same ids without the control tokens.
type Stream struct {
	tokenizer *Tokenizer
	pending   []byte // bytes not handed out yet
	started   bool
	stripLeft int
}

// NewStream returns a stream at the start of a text.
func (t *Tokenizer) NewStream() *Stream {
	return &Stream{tokenizer: t, stripLeft: t.decoder.stripCount}
}

// Add returns the characters that id completes. Control tokens and ids outside the vocabulary
// give none.
func (s *Stream) Add(id int) string {
	if !s.tokenizer.IsControl(id) {
		s.push(id)
	}
	return s.drain(false)
}

// Flush ends the text. It returns U+FFFD for a character that was left unfinished.
func (s *Stream) Flush() string {
	return s.drain(true)
}

func (s *Stream) push(id int) {
	if !s.tokenizer.vocab.has(id) {
		return
	}
	s.pending, s.started = append(s.pending, s.tokenizer.spell(id, !s.started)...), true
}

// Bytes returns what a token spells in the middle of a text. A control token spells its name.
func (t *Tokenizer) Bytes(id int) []byte {
	if !t.vocab.has(id) {
		return nil
	}
	return []byte(t.spell(id, false))
}

func (t *Tokenizer) spell(id int, first bool) string {
	token := t.vocab.tokens[id]
	for _, step := range t.decoder.steps {
		token = step(token, first)
	}
	return token
}

// drain hands out the pending characters. It keeps an unfinished one, unless the text has ended.
//
// Python's ByteFallback also replaces the whole characters in a run of byte tokens that has a
// broken one. A stream has sent those by then, so here they are kept.
func (s *Stream) drain(ended bool) string {
	d := &s.tokenizer.decoder
	var text strings.Builder
	rest := s.pending
	for len(rest) > 0 && (ended || utf8.FullRune(rest)) {
		char, size := utf8.DecodeRune(rest)
		if char == utf8.RuneError && size == 1 && !d.perByte {
			for size < len(rest) && !utf8.FullRune(rest[:size+1]) {
				size++
			}
		}
		rest = rest[size:]
		if s.stripLeft > 0 && string(char) == d.strip {
			s.stripLeft--
			continue
		}
		s.stripLeft = 0
		text.WriteRune(char)
	}
	s.pending = append(s.pending[:0], rest...)
	return text.String()
}
