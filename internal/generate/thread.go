package generate

import (
	"context"
	"slices"
	"time"

	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A Thread is a prompt and a growing chain of tokens, from whose end samples branch.
// Its methods take the device for one pass at a time, so that other requests go on, and fail as by [tensor.Check].
type Thread struct {
	*model.Variant
	cache *nn.KVCache
	depth int           // the layers up to the last that is recorded; 0 if none is
	Busy  time.Duration // how long it has had the device

	trunk   int // its tokens
	next    int // the position after them
	chain   int // those of them that are the chain's
	logProb float64
	ahead   []float32 // the log-probabilities of the token after the trunk
}

// NewThread returns a thread that needs [Thread.Free]. The attention of the recorded layers, which are in order, can be read.
func NewThread(v *model.Variant, recorded ...int) *Thread {
	t := &Thread{Variant: v}
	t.run(func() { t.cache = v.NewKVCache(recorded...) })
	if len(recorded) > 0 {
		t.depth = recorded[len(recorded)-1] + 1
	}
	return t
}

// Free may be called on a nil thread.
func (t *Thread) Free() {
	if t != nil {
		t.run(t.cache.Free)
	}
}

func (t *Thread) run(job func()) {
	took, err := t.Device.Infer(job)
	t.Busy += took
	tensor.Check(err)
}

// Restart forgets everything, and reads a prompt, or the start of one, and a chain in one pass.
func (t *Thread) Restart(prompt model.Input, chain []int) {
	t.trunk, t.next, t.chain, t.logProb = 0, 0, 0, 0
	t.Read(prompt, chain)
}

// Read drops the branches. It then appends more of the prompt, which may be empty, and what is new of the chain.
func (t *Thread) Read(prompt model.Input, chain []int) {
	t.cache.Keep(t.trunk)
	fresh := chain[t.chain:]
	if len(prompt.IDs) > 0 {
		t.next = prompt.Next()
	} else if len(fresh) == 0 {
		return
	}
	in := prompt.Then(t.next, fresh...)
	t.run(func() {
		hidden, predicted := t.Forward(t.cache.Append(len(in.IDs)), in), fresh
		if len(prompt.IDs) == 0 { // the first was predicted by the pass before
			t.logProb, predicted = t.logProb+float64(t.ahead[fresh[0]]), fresh[1:]
		}
		const rowsAtOnce = 128
		row := len(in.IDs) - 1 - len(predicted)
		for targets := range slices.Chunk(predicted, rowsAtOnce) {
			t.Device.Scope(func() { t.logProb -= t.Logits(hidden.Narrow(0, row, len(targets))).CrossEntropy(targets).Item() })
			row += len(targets)
		}
		t.ahead = t.Logits(hidden.Narrow(0, row, 1)).LogSoftmax().Floats()
	})
	t.trunk, t.next, t.chain = t.cache.Len(), t.next+len(fresh), len(chain)
}

// LogProb returns the chain's summed log-probability.
func (t *Thread) LogProb() float64 { return t.logProb }

// A Sample is a branch of a thread.
type Sample struct {
	Tokens []int
	Rows   []int // their places in the thread, for [Thread.Attention]
}

// Sample has each writer continue the chain, with one pass for a token of each.
func (t *Thread) Sample(ctx context.Context, writers []cofft.Writer) []Sample {
	t.cache.Keep(t.trunk)
	samples, ahead := make([]Sample, len(writers)), slices.Repeat([][]float32{t.ahead}, len(writers))
	for length := 0; slices.ContainsFunc(ahead, func(logProbs []float32) bool { return logProbs != nil }); length++ {
		tensor.Check(ctx.Err())
		var in model.Input
		var branches, going []int // going has the rows whose samples go on
		for i, logProbs := range ahead {
			if logProbs == nil {
				continue
			}
			token, more, err := writers[i].Write(logProbs)
			tensor.Check(err)
			if samples[i].Tokens, ahead[i] = append(samples[i].Tokens, token), nil; more {
				going = append(going, len(branches))
			}
			if more || t.depth > 0 { // a last token is fed only for its attention
				samples[i].Rows = append(samples[i].Rows, t.cache.Len()+len(branches))
				in, branches = in.Then(t.next+length, token), append(branches, i)
			}
		}
		for i, logProbs := range t.branch(in, branches, going) {
			ahead[branches[going[i]]] = logProbs
		}
	}
	return samples
}

// Follow puts samples that were drawn elsewhere on this thread, in one pass, so that their attention can be read.
func (t *Thread) Follow(samples []Sample) {
	t.cache.Keep(t.trunk)
	var in model.Input
	var branches []int
	for i, s := range samples {
		samples[i].Rows = Span(t.trunk+len(branches), len(s.Tokens))
		in, branches = in.Then(t.next, s.Tokens...), append(branches, slices.Repeat([]int{i}, len(s.Tokens))...)
	}
	t.branch(in, branches, nil)
}

// branch feeds tokens to branches, and returns the log-probabilities after the wanted ones.
func (t *Thread) branch(in model.Input, branches, wanted []int) (logProbs [][]float32) {
	if len(branches) == 0 {
		return nil
	}
	t.run(func() {
		if len(wanted) == 0 {
			in.Layers = t.depth
		}
		if hidden := t.Forward(t.cache.Branch(branches), in); len(wanted) > 0 {
			all := t.Logits(hidden.Rows(wanted)).LogSoftmax().Floats()
			logProbs = slices.Collect(slices.Chunk(all, len(all)/len(wanted)))
		}
	})
	return logProbs
}

// ChainRows returns the places of the chain's tokens.
func (t *Thread) ChainRows() []int { return Span(t.trunk-t.chain, t.chain) }

// Attention returns what the tokens at some places paid to those at others, averaged over the former, the heads and the recorded layers.
func (t *Thread) Attention(from, to []int) cofft.Map {
	var weights []float32
	t.run(func() { weights = t.cache.Attention(from) })
	paid := make(cofft.Map, len(to))
	for i, place := range to {
		paid[i] = float64(weights[place])
	}
	return paid
}

// Span returns count places, from start on.
func Span(start, count int) []int {
	places := make([]int, count)
	for i := range places {
		places[i] = start + i
	}
	return places
}
