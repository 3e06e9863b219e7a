package cofft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

const question, endToken = "What is it?", 0

var (
	whole = image.Rect(0, 0, 200, 100)
	photo = image.NewGray(whole.Add(image.Pt(9, -5)))
	grid  = Grid{Rows: 10, Cols: 10, Box: geom.Of(whole)}
	even  = slices.Repeat(Map{1}, 100)
)

// patch attends to 4 by 4 cells of the grid, which is the smallest window.
func patch(col, row int) Map {
	m := make(Map, 100)
	for i := range 16 {
		m[(row+i/4)*10+col+i%4] = 1
	}
	return m
}

// A reply is one sample. The end token follows its text.
type reply struct {
	text      string    // "|" parts its tokens, and "/" a token's equally likely choices
	logProbs  []float32 // of its first tokens; the others' are -1
	attention Map       // even, if nil
}

// A call is what Sample was asked.
type call struct {
	view    image.Rectangle
	chain   string
	writers int
}

// fake is a model and its session. It returns an error when it is asked for more than its task says.
type fake struct {
	script        [][]reply // for each call of Sample, the writers' replies in turn; the last is used again
	question      Map       // even, if nil
	room          int       // ample, if 0
	chainLogProbs map[image.Rectangle]float64
	failAt        int // the session's call that fails, from 1

	task      Task
	pieces    []string
	chain     []int
	calls     []call
	explored  []string // the chains that Attention was asked about
	callCount int
}

var errBroken = errors.New("broken")

// says scripts a model whose samples of one call are all alike.
func says(texts ...string) *fake {
	f := &fake{}
	for _, text := range texts {
		f.script = append(f.script, []reply{{text: text}})
	}
	return f
}

func (f *fake) Examine(_ context.Context, task Task, reason func(Session) error) error {
	f.task, f.pieces = task, []string{endToken: ""}
	return reason(f)
}

func (f *fake) Prompt() Prompt {
	return Prompt{
		TokenIDs: []int{7, 8}, Room: cmp.Or(f.room, 1<<20), Weights: 1000,
		Attention: Attention{Grid: grid, Description: f.read(even), Question: f.read(f.question)},
	}
}

func (f *fake) read(m Map) Map {
	switch {
	case f.task.Layers == "":
		return nil
	case m == nil:
		return even
	}
	return m
}

func (f *fake) Text(tokens []int) string {
	var text strings.Builder
	for _, token := range tokens {
		text.WriteString(f.pieces[token])
	}
	return text.String()
}

func (f *fake) Tokens(text string) []int {
	if !slices.Contains(f.pieces, text) {
		f.pieces = append(f.pieces, text)
	}
	return []int{slices.Index(f.pieces, text)}
}

func (f *fake) EndsTurn(token int) bool { return token == endToken }

func (f *fake) Busy() time.Duration { return 0 }

func (f *fake) follow(chain []int) error {
	if f.callCount++; f.callCount == f.failAt {
		return errBroken
	}
	if len(chain) < len(f.chain) || !slices.Equal(chain[:len(f.chain)], f.chain) {
		return fmt.Errorf("the chain %v does not start with %v", chain, f.chain)
	}
	f.chain = slices.Clone(chain)
	return nil
}

func (f *fake) Attention(chain []int) (Map, error) {
	f.explored = append(f.explored, f.Text(chain))
	return f.read(even), f.follow(chain)
}

func (f *fake) Sample(view image.Rectangle, chain []int, writers []Writer) (logProb float64, attention []Map, err error) {
	if view.Empty() || !view.In(whole) {
		return 0, nil, fmt.Errorf("asked for %d samples in %v", len(writers), view)
	}
	replies := f.script[min(len(f.calls), len(f.script)-1)]
	f.calls = append(f.calls, call{view, f.Text(chain), len(writers)})
	err = f.follow(chain)
	for i, writer := range writers {
		r := replies[i%len(replies)]
		err = errors.Join(err, f.dictate(r, writer))
		attention = append(attention, f.read(r.attention))
	}
	return f.chainLogProbs[view], attention, err
}

func (f *fake) dictate(r reply, writer Writer) error {
	pieces := append(strings.Split(r.text, "|"), "")
	for i, piece := range pieces {
		if len(f.chain)+i >= f.Prompt().Room {
			return fmt.Errorf("a sample of %d tokens is longer than the context allows", i+1)
		}
		logProb := float32(-1)
		if i < len(r.logProbs) {
			logProb = r.logProbs[i]
		}
		if _, more, err := writer.Write(f.offer(piece, logProb)); !more {
			return err
		}
	}
	return errors.New("a sample went on after the end token")
}

// offer returns log-probabilities that rule out all but a piece's choices.
func (f *fake) offer(piece string, logProb float32) []float32 {
	var choices []int
	for choice := range strings.SplitSeq(piece, "/") {
		choices = append(choices, f.Tokens(choice)...)
	}
	logProbs := slices.Repeat([]float32{float32(math.Inf(-1))}, len(f.pieces))
	for _, token := range choices {
		logProbs[token] = logProb
	}
	return logProbs
}

// answer runs CoFFT with the default options, after any changes.
func (f *fake) answer(changes ...func(*Options)) Result {
	return testkit.Must(f.answerTo(infer.Ask(question, photo), changes...))
}

func (f *fake) answerTo(request infer.Request, changes ...func(*Options)) (Result, error) {
	options := Defaults()
	for _, change := range changes {
		change(&options)
	}
	return testkit.Must(New(f, options)).Answer(context.Background(), request)
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got, gocmp.AllowUnexported(call{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func near(t *testing.T, what string, got []float64, want ...float64) {
	t.Helper()
	testkit.Near(t, what, got, want, 1e-6)
}

func each[T, U any](items []T, part func(T) U) (parts []U) {
	for _, item := range items {
		parts = append(parts, part(item))
	}
	return parts
}
