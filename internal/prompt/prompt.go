// Package prompt turns conversations into token ids, for training and for inference.
//
// One renderer serves both, so the ids that ask for an answer are a prefix of the ids that teach
// it. Spans are noted as the tokens are written, and never found by looking for ids. What a
// message says stays text, even when it spells a control token.
package prompt

import (
	"errors"
	"fmt"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// Prompt is a rendered conversation.
type Prompt struct {
	IDs []int
	// Positions has each token's place along three axes, which differ only for an image that has rows and columns.
	Positions [][3]int
	// Tiles has the image tokens of each tile, in order: an image's grid row by row, then its
	// global view. An image that is one run of tokens has one entry.
	Tiles []Span
	// Supervised has each answer, from the space that leads it to its end-of-turn token. It is
	// empty for inference.
	Supervised []Span
}

// Span is the ids from Start up to, but not including, End.
type Span struct{ Start, End int }

// Grid says how an image lies in a prompt. The zero Grid is one tile.
type Grid struct {
	// Rows and Cols count the tiles beside its global view, for a template that marks each one.
	Rows, Cols int
	// Tokens, in their place, makes it one run of this many. Across, unless 0, lays them out in rows of that length.
	Tokens, Across int
}

// Builder renders conversations for one model. It is safe for concurrent use.
type Builder struct {
	template      Template
	tokenizer     *tokenizer.Tokenizer
	tokensPerTile int
	start         []int
	end, image    int

	tokensPerObject int
	added           string // a token that answers may hold, beyond the tokenizer's own
}

// NewBuilder returns a builder for a model that gives tokensPerTile features for each tile.
func NewBuilder(t Template, tok *tokenizer.Tokenizer, tokensPerTile int) (*Builder, error) {
	if tokensPerTile < 1 {
		return nil, fmt.Errorf("a tile needs at least one token, not %d", tokensPerTile)
	}
	var missing []string
	control := func(token string) int {
		id, ok := tok.ID(token)
		if !ok || !tok.IsControl(id) {
			missing = append(missing, token)
		}
		return id
	}
	b := &Builder{
		template: t, tokenizer: tok, tokensPerTile: tokensPerTile, tokensPerObject: tokensPerTile,
	}
	if t.StartToken != "" {
		b.start = []int{control(t.StartToken)}
	}
	b.end, b.image = control(t.EndToken), control(t.ImageToken)
	for _, token := range t.OtherTokens {
		control(token)
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the tokenizer lacks the special tokens %q of template %s", missing, t.Name)
	}
	return b, nil
}

// WithResampler returns a builder that gives each close-up this many tokens.
func (b Builder) WithResampler(tokens int) *Builder {
	b.tokensPerObject = tokens
	return &b
}

// WithToken returns a builder for which answers, and nothing else, spell one more token.
func (b Builder) WithToken(spelling string) *Builder {
	b.added = spelling
	return &b
}

// AddedToken returns the id of the token that [Builder.WithToken] adds.
func (b *Builder) AddedToken() int { return b.tokenizer.Size() }

// Answer returns the tokens of an answer, or of its start, without the one that ends the turn.
func (b *Builder) Answer(text string) []int {
	r := &rendering{Builder: b, out: b.midText()}
	r.writeAnswer(b.template.Assistant, text)
	return r.out.IDs()[r.answers[0].Start : r.answers[0].End-1]
}

// Continuation returns the tokens of text that follows other text.
func (b *Builder) Continuation(text string) []int {
	out := b.midText()
	start := out.Offset()
	out.Text(text)
	return out.IDs()[start:]
}

// midText returns a writer that is past the start of its text, where a tokenizer may add a space.
func (b *Builder) midText() *tokenizer.Writer {
	out := b.tokenizer.NewWriter()
	out.Text("\n")
	return out
}

// EndOfTurn returns the token that ends an answer.
func (b *Builder) EndOfTurn() int { return b.end }

// ImageToken returns the token that holds the place of an image feature.
func (b *Builder) ImageToken() int { return b.image }

// Training renders a conversation up to the end of its last answer. Images has one entry for each
// image part.
func (b *Builder) Training(messages []chat.Message, images []Grid) (Prompt, error) {
	if err := b.check(messages, images); err != nil {
		return Prompt{}, err
	}
	end := len(messages)
	for end > 0 && messages[end-1].Role != chat.Assistant {
		end--
	}
	if end == 0 {
		return Prompt{}, errors.New("the conversation has no answer to train on")
	}
	if chat.CountImages(messages[end:]) > 0 {
		return Prompt{}, errors.New("the conversation has an image after its last answer")
	}
	r := b.render(messages[:end], images)
	ids := r.out.IDs()[:r.answers[len(r.answers)-1].End]
	return Prompt{IDs: ids, Positions: positions(len(ids), r.planes), Tiles: r.tiles, Supervised: r.answers}, nil
}

// Inference renders a conversation and then the generation prompt, which asks for the next answer.
// Images has one entry for each image part.
func (b *Builder) Inference(messages []chat.Message, images []Grid) (Prompt, error) {
	if err := b.check(messages, images); err != nil {
		return Prompt{}, err
	}
	r := b.render(messages, images)
	r.out.Markup(b.template.Assistant.Open)
	return Prompt{IDs: r.out.IDs(), Positions: positions(r.out.Offset(), r.planes), Tiles: r.tiles}, nil
}
