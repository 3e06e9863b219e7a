package cofft

import (
	"context"
	"image"
	"time"

	"github.com/fovea-vlm/fovea/infer"
)

// Model is a vision-language model whose attention can be read.
type Model interface {
	// Examine reads a task's prompt, and calls reason with a session that lasts until it returns.
	Examine(ctx context.Context, task Task, reason func(Session) error) error
}

// Task is a question, as CoFFT puts it to a model.
type Task struct {
	Request infer.Request
	// Instruction follows the question, on a line of its own. Opening starts the model's turn.
	Instruction, Opening string
	// Description takes the question's place in the prompt that gives [Attention.Description].
	Description string
	// Layers are those whose attention is read. Left empty, none is, and every map is nil.
	Layers Layers
}

// Session is a model that has read one task. Each chain that it is given must start with the one before.
type Session interface {
	Vocabulary
	Prompt() Prompt
	// Sample has each writer continue a chain, all in one batch, with the model shown a view of the image.
	// It returns the chain's summed log-probability under that view, and each sample's attention to the whole image.
	Sample(view image.Rectangle, chain []int, writers []Writer) (logProb float64, attention []Map, err error)
	// Attention returns a chain's attention to the whole image.
	Attention(chain []int) (Map, error)
	// Busy returns how long the session has had its device.
	Busy() time.Duration
}

// Vocabulary spells a model's tokens.
type Vocabulary interface {
	// Text leaves control tokens out.
	Text(tokens []int) string
	// Tokens spells text that follows other text.
	Tokens(text string) []int
	EndsTurn(token int) bool
}

// Prompt is what a session knows before the first step.
type Prompt struct {
	TokenIDs []int
	Room     int // the tokens that the context holds after it
	Weights  int // of the model
	Attention
}

// Attention is the maps that are computed once for an image and a question.
type Attention struct {
	Grid                  Grid
	Description, Question Map
}

// A Writer chooses one sample's tokens.
type Writer interface {
	// Write is given the next token's log-probabilities. It returns its choice, and whether the sample goes on.
	Write(logProbs []float32) (token int, more bool, err error)
}
