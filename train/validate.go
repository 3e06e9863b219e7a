package train

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/generate"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/progress"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A validator gathers the scores of one pass over the val split.
type validator struct {
	*trainer
	opening   int              // the token that starts a refusal
	generated map[*sample]bool // the rows whose boxes are scored

	loss     mean
	exact    map[dataset.Kind]mean
	refusals refusalTally
	boxes    boxTally
	masks    maskTally
}

func (t *trainer) validate(ctx context.Context) (*Validation, error) {
	rows := slices.Concat(byScene(t.corpus.val)...)
	v := &validator{
		trainer: t, opening: t.variant.Prompts.Answer(protocol.RefusalOpening)[0],
		generated: t.chooseGenerated(), exact: map[dataset.Kind]mean{},
	}
	bar := progress.New(t.log, "Validating", int64(len(rows)))
	defer bar.Close()
	for p, err := range t.load(slices.Chunk(rows, 256)) {
		if err := t.onDevice(ctx, err, func() { v.score(ctx, p) }); err != nil {
			return nil, err
		}
		bar.Add(int64(len(p.samples)))
	}

	result := &Validation{Step: t.state.Step, Rows: len(rows), Loss: v.loss.value(), Exact: map[dataset.Kind]float64{}}
	for kind, share := range v.exact {
		result.Exact[kind] = share.value()
	}
	switch {
	case t.Role == Switch:
		result.Switch = v.refusals.scores()
	case len(v.generated) > 0:
		result.Proposal = v.boxes.scores()
	case v.masks.each.count > 0:
		result.Seg = v.masks.scores()
	}
	return result, nil
}

// chooseGenerated draws the same few rows each time, since writing out a reply costs more than scoring one.
func (t *trainer) chooseGenerated() map[*sample]bool {
	rows := slices.DeleteFunc(slices.Clone(t.corpus.val), func(s *sample) bool {
		return t.Role != Proposal || s.kind != dataset.Region && s.kind != dataset.Boxes || len(s.views) == 0
	})
	shuffle(rand.New(rand.NewPCG(0, 0)), rows)
	chosen := map[*sample]bool{}
	for _, s := range rows[:min(len(rows), t.GeneratedRows)] {
		chosen[s] = true
	}
	return chosen
}

func (v *validator) score(ctx context.Context, p loadedPack) {
	images := v.encode(p)
	hidden := v.forward(p, images, 0)
	var predicted []int
	for logits, targets := range v.logits(hidden, p.targets) {
		v.loss = mean{v.loss.sum + logits.CrossEntropy(targets).Item(), v.loss.count + float64(len(targets))}
		predicted = append(predicted, logits.ArgMax().Ints()...)
	}
	v.eachMask(p, hidden, images, func(logits tensor.Tensor, m loadedMask) {
		shown := p.views[m.view].Rect
		v.masks.add(maskLoss(logits, m.inside, m.ignored).Item(), logits.Positive(shown.Min), m, shown.Dx()*shown.Dy())
	})
	for i, s := range p.samples {
		first := p.firstTargets[i]
		if s.kind != "" {
			share := v.exact[s.kind]
			share.addIf(slices.Equal(predicted[first:][:s.targets], p.targets[first:][:s.targets]))
			v.exact[s.kind] = share
		}
		if s.kind != dataset.Evidence {
			v.refusals.add(s.refuses(), predicted[first] == v.opening)
		}
		if v.generated[s] {
			v.model.Device.Scope(func() { v.scoreBoxes(ctx, s, p, images) })
		}
	}
}

// scoreBoxes has the adapter write a row's first reply, as FAST would.
func (v *validator) scoreBoxes(ctx context.Context, s *sample, p loadedPack, images []tensor.Tensor) {
	messages, grids := s.layout(v.variant, s.firstAnswer())
	asked, err := v.variant.Prompts.Inference(messages, grids)
	if err != nil {
		tensor.Check(fmt.Errorf("%v: %w", s, err))
	}
	var features []model.Features
	for _, shown := range s.views[:len(grids)] {
		features = append(features, model.Features{Tensor: images[slices.IndexFunc(p.views, shown.sameAs)], View: shown.View})
	}
	request := infer.Request{MaxTokens: s.targets + protocol.BoxTokens, Guess: protocol.GuessBoxes}
	reply, _ := generate.Answer(ctx, v.variant, model.InputOf(asked, features), request)
	shown := s.views[0].Rect
	given, understood := protocol.ParseBoxes(reply.Answer, v.variant.Preprocessor.Frame(shown), geom.Of(shown))
	v.boxes.add(s.kind, s.boxes(), given, understood)
}

func (t *trainer) recordValidation(ctx context.Context) (*Validation, error) {
	if len(t.corpus.val) == 0 {
		return nil, nil
	}
	v, err := t.validate(ctx)
	if err != nil {
		return nil, err
	}
	if !finite(v.Loss) {
		return nil, fmt.Errorf("the validation loss is %v: %w", v.Loss, errDiverged)
	}
	return v, t.run.record(validationFile, v)
}
