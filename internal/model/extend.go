package model

import (
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"regexp"
	"strings"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model/sam"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// The adapter's own modules.
const (
	resamplerModule = adapter.Own + ".resampler"
	maskModule      = adapter.Own + ".seg"
)

// InResampler reports whether a weight belongs to an adapter's resampler.
func InResampler(name string) bool { return strings.HasPrefix(name, resamplerModule+".") }

// InMaskHead reports whether a weight belongs to an adapter's mask head.
func InMaskHead(name string) bool { return strings.HasPrefix(name, maskModule+".") }

// InTower reports whether a weight belongs to the image encoder.
func (m *Model) InTower(name string) bool {
	return strings.HasPrefix(name, m.family.tower+".") && !strings.HasPrefix(name, m.family.projector+".")
}

// Stamp records in an adapter its role, and that it belongs to this model with its present preprocessing.
func (m *Model) Stamp(a *adapter.Adapter, role string) {
	if a.Manifest == nil {
		a.Manifest = &adapter.Manifest{AddedTokens: []string{}}
	}
	a.Config.Base = m.Name
	stamp := a.Manifest
	stamp.Version, stamp.Role, stamp.Base = adapter.FormatVersion, role, adapter.Base{Name: m.Name, Fingerprint: m.Fingerprint()}
	stamp.PromptFormat, stamp.SplitImages, stamp.BoxConvention = m.template.Name, m.Preprocessor.Split, adapter.BoxConvention
}

// SetLoRA gives an adapter new LoRA matrices, which change nothing yet, on every linear layer of the decoder but the head.
func (m *Model) SetLoRA(a *adapter.Adapter, rank int, alpha float64, random *rand.Rand) {
	_, _, decoder := m.parts()
	setLoRA(a, rank, alpha, regexp.QuoteMeta(m.family.decoder)+`\..*_proj`, decoder.Linears(), func(in int) tensor.Stored {
		return nn.FreshMatrix(random, in, rank)
	})
}

// SetNoLoRA leaves an adapter the least LoRA that PEFT will load: two matrices of zeros, which get no gradient.
func (m *Model) SetNoLoRA(a *adapter.Adapter) {
	_, _, decoder := m.parts()
	first := decoder.Linears()[:1]
	setLoRA(a, 1, 1, regexp.QuoteMeta(first[0].Name), first, func(in int) tensor.Stored { return zeros(1, in) })
}

func setLoRA(a *adapter.Adapter, rank int, alpha float64, pattern string, linears []*nn.Linear, down func(in int) tensor.Stored) {
	maps.DeleteFunc(a.Weights, func(name string, _ tensor.Stored) bool { return adapter.IsLoRA(name) })
	a.Config = adapter.Config{
		Base: a.Config.Base, TrainedInFull: a.Config.TrainedInFull,
		Rank: rank, Alpha: alpha, Targets: adapter.Targets{Pattern: pattern},
	}
	for _, l := range linears {
		a.Weights[l.Name+adapter.Down], a.Weights[l.Name+adapter.Up] = down(l.In), zeros(l.Out, rank)
	}
}

func zeros(rows, columns int) tensor.Stored {
	return tensor.StoreFloats(make([]float32, rows*columns), rows, columns)
}

// AddProjector gives an adapter a copy of the projector to train, unless it has one.
func (m *Model) AddProjector(a *adapter.Adapter) {
	if _, projector, _ := m.parts(); len(a.Config.TrainedInFull) == 0 {
		a.Config.TrainedInFull = m.projectorModule()
		maps.Copy(a.Weights, projector.Bound())
	}
}

// projectorModule names the projector as PEFT's modules_to_save does.
func (m *Model) projectorModule() []string {
	return []string{strings.TrimPrefix(m.family.projector, "model.")}
}

// SetResampler gives a stamped adapter a new resampler, or none for nil.
func (m *Model) SetResampler(a *adapter.Adapter, size *adapter.Resampler, random *rand.Rand) {
	maps.DeleteFunc(a.Weights, func(name string, _ tensor.Stored) bool { return InResampler(name) })
	if a.Manifest.Resampler = size; size != nil {
		newResampler(*size, m.tower.width, m.Decoder.Width, nn.NewWeights(a.Weights).OrFresh(random).In(resamplerModule))
	}
}

// DropMaskHead takes a stamped adapter's mask head and its token away.
func DropMaskHead(a *adapter.Adapter) {
	maps.DeleteFunc(a.Weights, func(name string, _ tensor.Stored) bool { return InMaskHead(name) })
	a.Manifest.MaskHead, a.Manifest.AddedTokens = nil, []string{}
}

// AddMaskHead gives a stamped adapter a mask head. Its decoder starts as that of the named SAM, or
// with no name at random, to read the tower's features.
func (m *Model) AddMaskHead(ctx context.Context, a *adapter.Adapter, samName string, random *rand.Rand, progress io.Writer) (err error) {
	size := sam.Published
	var encoder *sam.Model
	if samName != "" {
		if encoder, err = m.openSAM(ctx, samName, progress); err != nil {
			return err
		}
		size = encoder.Head
		for name, stored := range encoder.DecoderWeights() {
			a.Weights[maskModule+"."+name] = stored
		}
	}
	a.Manifest.MaskHead, a.Manifest.AddedTokens = &size, []string{protocol.SegToken}
	newMaskHead(m, size, encoder, nn.NewWeights(a.Weights).OrFresh(random).In(maskModule))
	return nil
}

// openSAM returns a checkpoint that is loaded and closed with the model.
func (m *Model) openSAM(ctx context.Context, name string, progress io.Writer) (*sam.Model, error) {
	for _, known := range m.sams {
		if known.Head.SAM.Name == name {
			return known, nil
		}
	}
	opened, err := sam.Open(ctx, name, progress)
	if err == nil {
		m.sams = append(m.sams, opened)
	}
	return opened, err
}
