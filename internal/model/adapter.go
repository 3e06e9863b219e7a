package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model/sam"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Fit checks that an adapter belongs on this model: each of its tensors has a place, and each of
// its targets is filled. It brings its names up to date, and drops the tensors of layers that never run.
// SamName, if given, is where the SAM that a seg adapter records is now. Call Fit before [Model.Load].
func (m *Model) Fit(ctx context.Context, a *adapter.Adapter, samName string, progress io.Writer) (*Variant, error) {
	title := fmt.Sprintf("the adapter in %s does not fit %s", a.Dir, m.Name)
	if a.FromLLaVA {
		m.respellTargets(a)
	}
	namings := m.family.namingsOf(slices.Collect(maps.Keys(a.Weights))...)
	err := m.renameWeights(a)
	if err == nil {
		err = cmp.Or(m.checkBase(a), a.Resolve(m.modules(), namings))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", title, err)
	}
	m.dropFrozenHead(a)

	v := m.Base()
	changes, own := map[string]tensor.Stored{}, map[string]tensor.Stored{}
	for name, stored := range a.Weights {
		if adapter.IsOwn(name) {
			own[name] = stored
		} else if changes[name] = stored; m.InTower(name) {
			v.towerChange = a.Dir
		}
	}
	v.adapter, v.own = a, nn.NewWeights(own)
	if a.Manifest != nil {
		if err := v.bindOwn(ctx, a.Manifest, samName, progress); err != nil {
			return nil, fmt.Errorf("%s: %w", title, err)
		}
	}
	found := append(mismatches(changes, m.adapterShapes(a)), v.own.Problems()...)
	if len(changes) == 0 && len(found) == 0 {
		return nil, fmt.Errorf("%s: it changes no layer", title)
	}
	return v, problems.Report(title, found)
}

func (m *Model) renameWeights(a *adapter.Adapter) error {
	renamed := map[string]tensor.Stored{}
	for name, stored := range a.Weights {
		name = m.family.rename(name)
		if _, twice := renamed[name]; twice {
			return fmt.Errorf("it has tensor %s under two names", name)
		}
		if !m.weights.Skipped(name) {
			renamed[name] = stored
		}
	}
	a.Weights = renamed
	return nil
}

func (m *Model) checkBase(a *adapter.Adapter) error {
	if err := m.checkNotMerged(a); err != nil {
		return err
	}
	if a.Manifest != nil && a.Manifest.Base.Fingerprint != m.Fingerprint() {
		return fmt.Errorf("it was trained on %s, with other weights", a.Manifest.Base.Name)
	}
	return nil
}

// dropFrozenHead drops the base's head, which PEFT saves beside its LoRA, so that training leaves it frozen.
func (m *Model) dropFrozenHead(a *adapter.Adapter) {
	head := m.Decoder.head
	if name := head.Name + adapter.Weight; !a.Layers[head.Name].InFull && bytes.Equal(a.Weights[name].Data, head.Frozen.Weight.Data) {
		delete(a.Weights, name)
	}
}

// respellTargets says what LLaVA's own trainer leaves unsaid: LoRA is on the decoder alone, and the projector is trained in full.
func (m *Model) respellTargets(a *adapter.Adapter) {
	names := a.Config.Targets.Names
	for i, name := range names {
		names[i] = regexp.QuoteMeta(name)
	}
	if names != nil {
		a.Config.Targets = adapter.Targets{Pattern: fmt.Sprintf(`%s\..*\.(%s)`, regexp.QuoteMeta(m.family.decoder), strings.Join(names, "|"))}
	}
	if _, has := a.Weights["model.mm_projector.0.weight"]; has {
		a.Config.TrainedInFull = m.projectorModule()
	}
}

func mismatches(weights map[string]tensor.Stored, shapes map[string][]int) (found []error) {
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		if shape, ok := shapes[name]; !ok {
			found = append(found, fmt.Errorf("tensor %s has no place in the model", name))
		} else if err := nn.CheckWeight(name, weights[name], shape...); err != nil {
			found = append(found, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		if _, ok := weights[name]; !ok {
			found = append(found, fmt.Errorf("missing tensor %s", name))
		}
	}
	return found
}

// bindOwn gives the variant the preprocessing and the modules that a manifest describes.
func (v *Variant) bindOwn(ctx context.Context, manifest *adapter.Manifest, samName string, progress io.Writer) (err error) {
	v.Preprocessor.Split = manifest.SplitImages
	if size := manifest.Resampler; size != nil {
		if !nn.Plausible(size.Tokens, size.Layers, size.Heads, size.HeadSize) {
			return errors.New("its resampler's sizes do not describe a model")
		}
		v.resampler = newResampler(*size, v.tower.width, v.Decoder.Width, v.own.In(resamplerModule))
		v.Prompts = v.Prompts.WithResampler(size.Tokens)
	}
	head := manifest.MaskHead
	switch {
	case head == nil && len(manifest.AddedTokens) == 0:
		return nil
	case head == nil || !slices.Equal(manifest.AddedTokens, []string{protocol.SegToken}):
		return fmt.Errorf("it adds the tokens %q, and only a mask head's %s is implemented", manifest.AddedTokens, protocol.SegToken)
	case head.SAM == nil && v.Preprocessor.Split && v.Preprocessor.Scheme == picture.NativeSize:
		return errors.New("without SAM, masks are drawn on a square view: name a SAM, or turn split_images off")
	case v.Prompts.AddedToken() > v.Decoder.Vocabulary:
		return errors.New("the tokenizer has more tokens than the model, which leaves no id for " + protocol.SegToken)
	}
	if err := sam.CheckHead(*head); err != nil {
		return err
	}
	var encoder *sam.Model
	if head.SAM != nil {
		if encoder, err = v.openSAM(ctx, cmp.Or(samName, head.SAM.Name), progress); err != nil {
			return fmt.Errorf("%w\nThat is the SAM that the adapter needs. If it has moved, name it with --sam", err)
		}
		if encoder.Head.SAM.Fingerprint != head.SAM.Fingerprint {
			return fmt.Errorf("it was trained with %s, and %s has other weights", head.SAM.Name, encoder.Head.SAM.Name)
		}
		head.SAM = encoder.Head.SAM
	}
	v.Masks, v.Prompts = newMaskHead(v.Model, *head, encoder, v.own.In(maskModule)), v.Prompts.WithToken(protocol.SegToken)
	return nil
}

// modules lists all that an adapter may change.
func (m *Model) modules() map[string]adapter.Kind {
	modules := map[string]adapter.Kind{}
	for _, p := range m.projectorNorms() {
		modules[moduleOf(p.Name)] = adapter.Norm
	}
	for _, l := range m.weights.Linears() {
		modules[l.Name] = adapter.Linear
	}
	modules[m.tower.patch.Name], modules[m.Decoder.head.Name] = adapter.Outer, adapter.Outer
	return modules
}

func moduleOf(weight string) string { return strings.TrimSuffix(weight, path.Ext(weight)) }

// adapterShapes lists the tensors that a resolved adapter must hold.
func (m *Model) adapterShapes(a *adapter.Adapter) map[string][]int {
	shapes := map[string][]int{}
	for _, p := range m.projectorNorms() {
		if a.Layers[moduleOf(p.Name)].InFull {
			shapes[p.Name] = p.StoredShape()
		}
	}
	for _, l := range m.weights.Linears() {
		layer := a.Layers[l.Name]
		if layer.LoRA {
			shapes[l.Name+adapter.Down] = []int{layer.Rank, l.In}
			shapes[l.Name+adapter.Up] = []int{l.Out, layer.Rank}
		}
		if layer.InFull || a.Has(l.Name+adapter.Weight) {
			shapes[l.Name+adapter.Weight] = []int{l.Out, l.In}
			if l.Frozen.Bias.Data != nil {
				shapes[l.Name+adapter.Bias] = []int{l.Out}
			}
		}
	}
	return shapes
}

func (m *Model) projectorNorms() []*nn.Param {
	_, projector, _ := m.parts()
	return projector.Params()
}

// Attach gives a variant its adapter's weights, which are on the device, by name.
func (v *Variant) Attach(tensors map[string]tensor.Tensor) {
	v.own.Attach(tensors)
	v.Changes.Patches, v.Changes.Params = map[*nn.Linear]nn.Patch{}, map[*nn.Param]tensor.Tensor{}
	for _, p := range v.projectorNorms() {
		v.Changes.Params[p] = tensors[p.Name]
	}
	for _, l := range v.weights.Linears() {
		v.Changes.Patches[l] = nn.Patch{
			Down: tensors[l.Name+adapter.Down], Up: tensors[l.Name+adapter.Up], Scale: v.adapter.Layers[l.Name].Scale,
			Weight: tensors[l.Name+adapter.Weight], Bias: tensors[l.Name+adapter.Bias],
		}
	}
}

// LoadAdapter puts a variant's adapter on the device, for inference. It runs on the device, after [Model.Load].
func (v *Variant) LoadAdapter() {
	v.Device.Keeping(func() (kept []tensor.Tensor) {
		tensors := map[string]tensor.Tensor{}
		for name, stored := range v.adapter.Weights {
			dtype := v.DType
			if InMaskHead(name) {
				dtype = tensor.Float32
			}
			if tensors[name] = v.Device.Load(stored, dtype); !adapter.IsLoRA(name) {
				kept = append(kept, tensors[name])
			}
		}
		v.Attach(tensors)
		return append(kept, v.weights.Freeze(&v.Changes)...)
	})
	v.adapter.Weights = nil
}
