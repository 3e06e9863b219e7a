package train

import (
	"context"
	"fmt"
	"image"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/generate"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/progress"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/staging"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/watch"
)

// A validator gathers the scores of one pass over the val split.
type validator struct {
	*trainer
	opening   int              // the token that starts a refusal
	generated map[*sample]bool // the rows whose boxes are scored

	loss     mean
	exact    map[dataset.Kind]*mean
	refusals refusalTally
	boxes    boxTally
	masks    maskTally
}

func (t *trainer) validate(ctx context.Context) (*Validation, error) {
	rows := slices.Concat(byScene(t.corpus.val)...)
	v := &validator{
		trainer: t, opening: t.variant.Prompts.Answer(protocol.RefusalOpening)[0],
		generated: t.chooseGenerated(), exact: map[dataset.Kind]*mean{},
	}
	for _, s := range rows {
		if s.kind != "" {
			v.exact[s.kind] = &mean{}
		}
	}
	bar := progress.New(t.log, "Validating", int64(len(rows)))
	defer bar.Close()
	// The ranks meet after each chunk, so that none waits long enough to be taken for lost.
	for p, err := range t.load(slices.Chunk(rows, 256), t.share()) {
		if err = t.onDevice(ctx, err, func() { v.score(ctx, p) }); err == nil && !p.endsBatch {
			continue
		}
		if err := t.team.agree(err); err != nil {
			return nil, err
		}
		bar.Add(int64(len(p.batch)))
	}
	if err := t.model.Device.Run(v.sumOverRanks); err != nil {
		return nil, err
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

func (v *validator) sumOverRanks() {
	r, b, m := &v.refusals, &v.boxes, &v.masks
	means := []*mean{&v.loss, &r.precision, &r.recall, &r.accuracy, &b.region, &b.box, &b.found, &b.none, &m.loss, &m.each, &m.pixels}
	for _, kind := range slices.Sorted(maps.Keys(v.exact)) {
		means = append(means, v.exact[kind])
	}
	var values []float64
	for _, m := range means {
		values = append(values, m.sum, m.count)
	}
	v.team.sum(values)
	for i, m := range means {
		*m = mean{values[2*i], values[2*i+1]}
	}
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
	if len(p.samples) == 0 {
		return
	}
	images := v.encode(p)
	hidden := v.forward(p, images)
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
			v.exact[s.kind].addIf(slices.Equal(predicted[first:][:s.targets], p.targets[first:][:s.targets]))
		}
		if s.kind != dataset.Evidence {
			v.refusals.add(s.refuses(), predicted[first] == v.opening)
		}
		if v.generated[s] {
			v.model.Device.Scope(func() { v.scoreBoxes(ctx, s, p, images) })
		}
	}
}

// reply has the adapter write a row's first answer.
func (t *trainer) reply(ctx context.Context, s *sample, p loadedPack, images []tensor.Tensor, request infer.Request) string {
	messages, grids := s.layout(t.variant, s.firstAnswer())
	asked, err := t.variant.Prompts.Inference(messages, grids)
	if err != nil {
		tensor.Check(fmt.Errorf("%v: %w", s, err))
	}
	var features []model.Features
	for _, shown := range s.views[:len(grids)] {
		features = append(features, model.Features{Tensor: images[slices.IndexFunc(p.views, shown.sameAs)], View: shown.View})
	}
	var result infer.Result
	generate.Alone(t.variant, func(read generate.Reader) {
		result, _, err = generate.Answer(ctx, t.variant, model.InputOf(asked, features), request, read)
	})
	tensor.Check(err)
	return result.Answer
}

// scoreBoxes scores a row's boxes as FAST would get them.
func (v *validator) scoreBoxes(ctx context.Context, s *sample, p loadedPack, images []tensor.Tensor) {
	reply := v.reply(ctx, s, p, images, infer.Request{MaxTokens: s.targets + protocol.BoxTokens, Guess: protocol.GuessBoxes})
	shown := s.views[0].Rect
	given, understood := protocol.ParseBoxes(reply, v.variant.Preprocessor.Frame(shown), geom.Of(shown))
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
	if !finite(v.totalLoss()) {
		return nil, fmt.Errorf("the validation loss is %v: %w", v.totalLoss(), errDiverged)
	}
	return v, t.team.lead(func() (err error) {
		var pictures map[string]image.Image
		if v.Samples, pictures, err = t.predict(ctx); err != nil {
			return err
		}
		if err := t.keepIfBest(v); err != nil {
			return err
		}
		line, err := t.run.record(validationFile, v)
		if err == nil {
			t.watch(func(w *watch.Watcher) error { return w.Validation(line, pictures) })
		}
		return err
	})
}

// keepIfBest comes before a validation is recorded, so that a run that is killed between the two does both again.
func (t *trainer) keepIfBest(v *Validation) error {
	beats := func(earlier Validation) bool { return earlier.totalLoss() <= v.totalLoss() }
	if t.ValidateEvery == 0 || slices.ContainsFunc(t.run.validations(), beats) {
		return nil
	}
	return staging.WriteDir(filepath.Join(t.run.path(checkpointsDir), bestDir), t.writeAdapter)
}
