package train

import (
	"context"
	"errors"
	"image"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func gray(width int, values ...float32) *image.Gray {
	img := image.NewGray(image.Rect(0, 0, width, len(values)/width))
	for i, value := range values {
		img.Pix[i] = uint8(255 * value)
	}
	return img
}

func TestMaskLossesAndTheirGradientsMatchPyTorch(t *testing.T) {
	want, d := fixture.Floats(fixture.FAST("mask-loss.safetensors")), testkit.Must(tensor.Open("auto"))
	defer d.Close()
	for _, name := range []string{"plain", "ignoring", "empty"} {
		var ignored *image.Gray
		if name == "ignoring" {
			ignored = gray(9, want[name+".ignored"]...)
		}
		testkit.Check(d.Run(func() {
			grad := d.Zeros(tensor.Float32, 6, 9)
			d.WithGrad(func() {
				loss := maskLoss(d.FromFloats(want[name+".logits"], 6, 9).Leaf(grad), gray(9, want[name+".inside"]...), ignored)
				loss.Backward()
				testkit.Near(t, name, loss.Detach().Floats(), want[name+".loss"], 1e-5)
			})
			testkit.Near(t, name+" gradient", grad.Floats(), want[name+".grad"], 1e-6)
		}))
	}
}

// segRun returns the settings of the seg run that PyTorch made, from the same first weights.
func segRun(t *testing.T) Config {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	m := testkit.Must(model.Open(t.Context(), fixture.Model("smolvlm"), nil))
	defer m.Close()
	first := testkit.Must(adapter.Read(fixture.Parity("smolvlm", "adapter")))
	m.Stamp(first, string(Seg))
	testkit.Check(m.AddMaskHead(t.Context(), first, fixture.Model("sam"), rand.New(rand.NewPCG(0, 0)), nil))
	maps.Copy(first.Weights, fixture.Tensors(fixture.FAST("seg-first.safetensors")))

	c := defaultsFor(Seg, m)
	c.Data, c.Out, c.InitAdapter, c.DType = []string{fixture.FAST("seg-data")}, t.TempDir(), t.TempDir(), "float32"
	c.Steps, c.BatchSize, c.LR, c.ProjectorLR = 4, 4, 3e-3, 3e-3
	testkit.Check(first.Write(c.InitAdapter))
	return c
}

func ownWeights(c Config) map[string][]float32 {
	return fixture.Floats(filepath.Join(c.Out, adapterDir, adapter.OwnWeightsFile))
}

func TestSegStepsMatchPyTorch(t *testing.T) {
	c, want := segRun(t), fixture.Floats(fixture.FAST("seg-trained.safetensors"))
	widen := func(values []float32) (wide []float64) {
		for _, value := range values {
			wide = append(wide, float64(value))
		}
		return wide
	}
	// The first run fills the feature cache, the second reads it, and the third accumulates row by row.
	for _, microBatchTokens := range []int{0, 0, 1} {
		c.Out, c.MicroBatchTokens = t.TempDir(), microBatchTokens
		testkit.Must(Run(t.Context(), c, nil))
		losses, norms := readLosses(c)
		testkit.Near(t, "losses", losses, widen(want["losses"]), fixture.Tolerance)
		testkit.Near(t, "gradient norms", norms, widen(want["norms"]), fixture.Tolerance)
		got := ownWeights(c)
		for _, name := range []string{"token.embedding", "token.head", "prompt.2.weight", "mask_decoder.upscale_conv1.weight", "mask_decoder.mask_tokens.weight"} {
			testkit.Near(t, name, got["fovea.seg."+name], want["fovea.seg."+name], fixture.Tolerance)
		}
	}
}

func TestASegRunResumesExactlyInSixteenBits(t *testing.T) {
	for _, sam := range []string{NoSAM, fixture.Model("sam")} {
		whole := segRun(t)
		whole.InitAdapter, whole.SAM, whole.Device, whole.DType, whole.BatchSize = "", sam, "cpu", "bfloat16", 3
		testkit.Must(Run(t.Context(), whole, nil))
		pieces := whole
		pieces.Out = t.TempDir()
		if _, err := Run(stopAfter{t.Context(), pieces, 2}, pieces, nil); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
		if sam != NoSAM {
			pieces.SAM = testkit.Copy(t, sam) // it has moved
		}
		testkit.Must(Run(t.Context(), pieces, nil))
		if !cmp.Equal(ownWeights(whole), ownWeights(pieces)) || !cmp.Equal(trainedWeights(whole), trainedWeights(pieces)) {
			t.Errorf("with SAM %s, the weights differ", sam)
		}
	}
}

func TestSegRefusesDataAndEncodersThatDoNotFit(t *testing.T) {
	c := segRun(t)
	other := c
	other.Data = []string{importChat(t, fixture.Parity(), nil)}
	_, err := Run(t.Context(), other, nil)
	testkit.Mentions(t, err, "no row", "dataset build seg")

	other = c
	other.SAM = testkit.Copy(t, fixture.Model("sam"))
	weights := filepath.Join(other.SAM, "model.safetensors")
	tensors := fixture.Tensors(weights)
	tensors["vision_encoder.pos_embed"].Data[3] ^= 0x80
	testkit.Check(errors.Join(os.Remove(weights), safetensors.WriteFile(weights, tensors, nil)))
	_, err = Run(t.Context(), other, nil)
	testkit.Mentions(t, err, other.SAM, "has other weights")

	other.SAM = NoSAM
	_, err = Run(t.Context(), other, nil)
	testkit.Mentions(t, err, "sam is none", fixture.Model("sam"))

	shown := view{View: model.View{Source: image.Pt(4, 3)}}
	s := sample{views: []view{shown}, outlined: []dataset.Object{{Mask: new(mask.FromGray(gray(3, 1, 1, 1), 4, 3))}}}
	testkit.Mentions(t, s.checkMasks(2), "2 [SEG] for 1 masks")
	testkit.Mentions(t, s.checkMasks(1), "a mask is 3x4, and its image is 4x3")
}

func TestMaskScores(t *testing.T) {
	var tally maskTally
	tally.add(1, gray(4, 1, 1, 0, 1), loadedMask{inside: gray(4, 1, 0, 1, 0), ignored: gray(4, 0, 0, 0, 1)}, 4) // 1 of 3
	tally.add(2, gray(2, 1, 1), loadedMask{inside: gray(2, 1, 1)}, 6)                                           // 6 of 6, shrunk
	tally.add(3, gray(1, 0), loadedMask{inside: gray(1, 0)}, 1)
	got := tally.scores()
	testkit.Near(t, "scores", []float64{float64(got.Masks), got.Loss, got.GIoU, got.CIoU}, []float64{3, 2, 7.0 / 9, 7.0 / 9}, 1e-12)
	tally.add(0, gray(1, 1), loadedMask{inside: gray(1, 0)}, 9)
	testkit.Near(t, "scores", []float64{tally.scores().GIoU, tally.scores().CIoU}, []float64{7.0 / 12, 7.0 / 18}, 1e-12)
}

func TestLargeMasksAreComparedSmaller(t *testing.T) {
	inside := image.NewGray(image.Rect(2500, 500, 3000, 1500))
	for i := range inside.Pix {
		inside.Pix[i] = 1
	}
	target := maskTarget{Object: dataset.Object{Mask: new(mask.FromGray(inside, 3000, 4000))}}.load(image.Rect(952, 0, 3000, 1000))
	if got := mask.FromGray(target.inside, 500, 1024).Bounds(); target.inside.Rect != image.Rect(0, 0, 1024, 500) || got != image.Rect(774, 250, 1024, 500) {
		t.Errorf("got %v in %v", got, target.inside.Rect)
	}
}

func TestBoxScores(t *testing.T) {
	a, half, far := geom.Sized(0, 0, 4, 4), geom.Sized(0, 0, 2, 4), geom.Sized(9, 9, 1, 1)
	var tally boxTally
	tally.add(dataset.Region, []geom.Box{a}, []geom.Box{half}, true)
	tally.add(dataset.Region, []geom.Box{a}, nil, false)
	tally.add(dataset.Boxes, []geom.Box{a, far}, []geom.Box{far}, true)
	tally.add(dataset.Boxes, []geom.Box{a}, []geom.Box{far, half}, true)
	tally.add(dataset.Boxes, []geom.Box{a}, nil, true)
	tally.add(dataset.Boxes, nil, nil, true)
	tally.add(dataset.Boxes, nil, nil, false)
	if got, want := *tally.scores(), (ProposalScores{Rows: 7, RegionIoU: 0.25, BoxIoU: 0.25, Found: 2.0 / 3, None: 0.5}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
