package sam

import (
	"path/filepath"
	"testing"

	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestFeaturesAndMaskMatchTransformers(t *testing.T) {
	m, d := testkit.Must(Open(t.Context(), fixture.Model("sam"), nil)), testkit.Must(tensor.Open("auto"))
	defer m.Close()
	defer d.Close()
	want, pixels := fixture.Floats(fixture.FAST("sam.safetensors")), m.Pixels(testkit.Must(picture.Open(fixture.Parity("wide.png"))))
	testkit.Check(d.Run(func() {
		m.Load(d, tensor.Float32)
		weights := nn.NewWeights(m.DecoderWeights())
		decoder := NewDecoder(m.Head, weights)
		weights.Load(d, tensor.Float32, func(tensor.Stored) {})

		features := m.Encode(d.Load(pixels, tensor.Float32))
		testkit.Near(t, "features", features.Floats(), want["features"], fixture.Tolerance)
		mask := decoder.Forward(m.Prompts, features.Squeeze(0), d.FromFloats(want["prompt"], 2, m.Head.Width))
		testkit.Near(t, "mask", mask.Floats(), want["mask"], fixture.Tolerance)
	}))
}

func TestOtherCheckpointsAreRefused(t *testing.T) {
	for phrase, edit := range map[string][2]string{
		`must be "sam"`:                       {`"model_type": "sam"`, `"model_type": "sam2"`},
		"use_rel_pos":                         {`"use_rel_pos": true`, `"use_rel_pos": false`},
		"do not describe a model":             {`"window_size": 3`, `"window_size": 0`},
		"rel_pos_h has shape [5 8], not [7 8": {`"window_size": 3`, `"window_size": 4`},
		"unused tensor vision_encoder":        {`"num_hidden_layers": 3`, `"num_hidden_layers": 2`},
	} {
		config := filepath.Join(testkit.Copy(t, fixture.Model("sam")), "config.json")
		testkit.Replace(config, edit[0], edit[1])
		_, err := Open(t.Context(), filepath.Dir(config), nil)
		testkit.Mentions(t, err, filepath.Dir(config), phrase)
	}
}
