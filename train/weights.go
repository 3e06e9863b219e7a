package train

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// chooseFirstWeights starts from the initial adapter, or from nothing. It adds the parts that the
// role trains, and takes away those that it would never use.
func (t *trainer) chooseFirstWeights(ctx context.Context) error {
	m, random := t.model, rand.New(rand.NewPCG(t.Seed, 1<<63))
	t.description = &adapter.Adapter{Weights: map[string]tensor.Stored{}}
	if t.InitAdapter != "" {
		if err := t.readWeights(ctx, t.InitAdapter); err != nil {
			return err
		}
	}
	a := t.description
	hasLoRA := t.InitAdapter != "" && (a.Manifest == nil || a.Manifest.Role != string(Align))
	m.Stamp(a, string(t.Role))
	switch {
	case hasLoRA && t.Role == Align:
		return fmt.Errorf("%s changes the decoder, which align keeps frozen", t.InitAdapter)
	case hasLoRA:
		t.Rank, t.Alpha = a.Config.Rank, a.Config.Alpha
	case t.Role == Align:
		m.SetNoLoRA(a)
	default:
		m.SetLoRA(a, t.Rank, cmp.Or(t.Alpha, 2*float64(t.Rank)), random)
	}
	if !hasLoRA && t.ProjectorLR > 0 {
		m.AddProjector(a)
	}

	if t.Role == Proposal || t.Role == Seg { // they see no close-ups
		m.SetResampler(a, nil, random)
	} else if t.Resampler && a.Manifest.Resampler == nil {
		m.SetResampler(a, resamplerFor(m.DecoderWeights()), random)
	}
	if t.Role == Seg {
		if err := t.chooseMaskHead(ctx, random); err != nil {
			return err
		}
	}
	return t.fit(ctx)
}

func (t *trainer) chooseMaskHead(ctx context.Context, random *rand.Rand) error {
	head := t.description.Manifest.MaskHead
	if head == nil {
		t.SAM = cmp.Or(t.SAM, samFor(t.model.DecoderWeights()))
		return t.model.AddMaskHead(ctx, t.description, t.samName(), random, t.log)
	}
	recorded := cmp.Or(head.SAM, &adapter.Base{Name: NoSAM}).Name
	if t.SAM = cmp.Or(t.SAM, recorded); (t.SAM == NoSAM) != (head.SAM == nil) {
		return fmt.Errorf("sam is %s, and the mask decoder in %s was trained with sam: %s", t.SAM, t.InitAdapter, recorded)
	}
	return nil
}

func (t *trainer) samName() string {
	if t.SAM == NoSAM {
		return ""
	}
	return t.SAM
}

// samFingerprint is empty for a run without SAM.
func (t *trainer) samFingerprint() string {
	if head := t.description.Manifest.MaskHead; head != nil && head.SAM != nil {
		return head.SAM.Fingerprint
	}
	return ""
}

// readWeights takes the weights to train from an adapter or a checkpoint.
func (t *trainer) readWeights(ctx context.Context, path string) error {
	dirs, err := adapter.Find(path)
	if err != nil {
		return err
	}
	if len(dirs) > 1 {
		return fmt.Errorf("%s holds %d adapters, and training goes on from one", path, len(dirs))
	}
	if t.description, err = adapter.Read(dirs[0]); err != nil {
		return err
	}
	if t.Role != Seg && t.description.Manifest != nil {
		model.DropMaskHead(t.description)
	}
	if err := t.fit(ctx); err != nil {
		return err
	}
	for name := range t.description.Weights {
		if t.model.InTower(name) {
			return fmt.Errorf("%s changes the image encoder, which training keeps frozen", dirs[0])
		}
	}
	return nil
}

func (t *trainer) fit(ctx context.Context) (err error) {
	t.variant, err = t.model.Fit(ctx, t.description, t.samName(), t.log)
	return err
}
