package model

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// NewAdapter starts an adapter that changes nothing yet: LoRA on every linear layer of the decoder
// but the head, and optionally a copy of the projector.
func (m *Model) NewAdapter(config adapter.Config, withProjector bool, random *rand.Rand) *adapter.Adapter {
	_, projector, decoder := m.parts()
	a := &adapter.Adapter{Config: config, Weights: map[string]tensor.Stored{}}
	a.Config.Targets.Pattern = regexp.QuoteMeta(m.family.decoder) + `\..*_proj`
	for _, linear := range decoder.Linears() {
		down, bound := make([]float32, config.Rank*linear.In), 1/math.Sqrt(float64(linear.In)) // as PEFT draws it
		for i := range down {
			down[i] = float32((2*random.Float64() - 1) * bound)
		}
		a.Weights[linear.Name+adapter.Down] = tensor.StoreFloats(down, config.Rank, linear.In)
		a.Weights[linear.Name+adapter.Up] = tensor.StoreFloats(make([]float32, linear.Out*config.Rank), linear.Out, config.Rank)
	}
	if withProjector {
		a.Config.TrainedInFull = []string{strings.TrimPrefix(m.family.projector, "model.")}
		maps.Copy(a.Weights, projector.Bound())
	}
	return a
}

// Stamp records in an adapter its role, and that it belongs to this model with its present preprocessing.
func (m *Model) Stamp(a *adapter.Adapter, role string) {
	a.Config.Base = m.Name
	a.Manifest = &adapter.Manifest{
		Version:       adapter.FormatVersion,
		Role:          role,
		Base:          adapter.Base{Name: m.Name, Fingerprint: m.Fingerprint()},
		PromptFormat:  m.family.template.Name,
		SplitImages:   m.Preprocessor.Split,
		BoxConvention: adapter.BoxConvention,
		AddedTokens:   []string{},
	}
}

// PreprocessorFor returns the preprocessing that an adapter was trained with.
func (m *Model) PreprocessorFor(a *adapter.Adapter) picture.Preprocessor {
	p := m.Preprocessor
	if a.Manifest != nil {
		p.Split = a.Manifest.SplitImages
	}
	return p
}

// InTower reports whether a weight belongs to the image encoder.
func (m *Model) InTower(name string) bool { return strings.HasPrefix(name, m.family.tower+".") }

// Fit checks that an adapter belongs on this model: each of its tensors has a place, and each of
// its targets is filled. It brings the tensors' names up to date, and drops those of layers that never run.
func (m *Model) Fit(a *adapter.Adapter) error {
	title := fmt.Sprintf("the adapter in %s does not fit %s", a.Dir, m.Name)
	if a.Manifest != nil && a.Manifest.Base.Fingerprint != m.Fingerprint() {
		return fmt.Errorf("%s: it was trained on %s, with other weights", title, a.Manifest.Base.Name)
	}
	weights := map[string]tensor.Stored{}
	for name, stored := range a.Weights {
		if name = m.family.rename(name); !m.weights.Skipped(name) {
			weights[name] = stored
		}
	}
	a.Weights = weights

	shapes, err := m.adapterShapes(a)
	if err != nil {
		return fmt.Errorf("%s: %w", title, err)
	}
	var found []error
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
	if len(weights) == 0 && found == nil {
		return fmt.Errorf("%s: it changes no layer", title)
	}
	return problems.Report(title, found)
}

// adapterShapes lists the tensors that an adapter must hold: those its config names, and the partners of those it has.
func (m *Model) adapterShapes(a *adapter.Adapter) (map[string][]int, error) {
	linears := m.weights.Linears()
	names := make([]string, len(linears))
	for i, linear := range linears {
		names[i] = linear.Name
	}
	targets, err := a.Config.Targets.Select(names)
	shapes := map[string][]int{}
	for _, l := range linears {
		has := func(ending string) bool { return a.Weights[l.Name+ending].Data != nil }
		inFull := slices.ContainsFunc(a.Config.TrainedInFull, func(module string) bool {
			return strings.Contains("."+l.Name+".", "."+module+".")
		})
		if slices.Contains(targets, l.Name) && !inFull || has(adapter.Down) || has(adapter.Up) {
			shapes[l.Name+adapter.Down] = []int{a.Config.Rank, l.In}
			shapes[l.Name+adapter.Up] = []int{l.Out, a.Config.Rank}
		}
		if inFull || has(adapter.Weight) {
			shapes[l.Name+adapter.Weight] = []int{l.Out, l.In}
			if l.Frozen.Bias.Data != nil {
				shapes[l.Name+adapter.Bias] = []int{l.Out}
			}
		}
	}
	return shapes, err
}

// Attach joins an adapter that fits to the model's layers. Tensors holds its weights on the device, by name.
func (m *Model) Attach(a *adapter.Adapter, tensors map[string]tensor.Tensor) nn.Adapter {
	patches := map[*nn.Linear]nn.Patch{}
	for _, l := range m.weights.Linears() {
		patches[l] = nn.Patch{
			Down: tensors[l.Name+adapter.Down], Up: tensors[l.Name+adapter.Up], Scale: a.Config.Scale(),
			Weight: tensors[l.Name+adapter.Weight], Bias: tensors[l.Name+adapter.Bias],
		}
	}
	return nn.Adapter{Patches: patches}
}

// LoadAdapter puts an adapter that fits on the device, for inference.
func (m *Model) LoadAdapter(a *adapter.Adapter) nn.Adapter {
	tensors := map[string]tensor.Tensor{}
	for name, stored := range a.Weights {
		tensors[name] = m.Device.Load(stored, m.DType)
	}
	return m.Attach(a, tensors)
}
