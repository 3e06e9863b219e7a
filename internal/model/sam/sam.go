// Package sam runs Segment Anything (Kirillov et al., 2023), from checkpoints in transformers' layout.
//
// The image encoder and the prompt encoder are frozen. The mask decoder is bound apart from them,
// because a seg adapter trains its own copy, and may run it on other features than SAM's.
package sam

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/hub"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Published is the size of the mask decoder in every published SAM.
var Published = adapter.MaskHead{Width: 256, MLPWidth: 2048, Layers: 2, Heads: 8, MaskTokens: 4, NormEps: 1e-6}

// Model is a SAM checkpoint.
type Model struct {
	Head      adapter.MaskHead // the mask decoder's size, and which checkpoint this is
	Letterbox picture.Letterbox
	Prompts   PromptEncoder

	config  []byte
	files   *safetensors.Set
	frozen  nn.Weights
	decoder map[string]tensor.Stored
	encoder *encoder
}

// Open reads a checkpoint by Hub name or folder. It checks every tensor's name and shape.
func Open(ctx context.Context, nameOrDir string, progress io.Writer) (*Model, error) {
	dir, err := hub.Resolve(ctx, nameOrDir, progress)
	if err != nil {
		return nil, err
	}
	m := &Model{}
	if err := m.bind(dir); err != nil {
		m.Close()
		return nil, err
	}
	m.Head.SAM = &adapter.Base{Name: hub.Name(nameOrDir, dir), Fingerprint: m.frozen.Fingerprint()}
	return m, nil
}

func (m *Model) bind(dir string) (err error) {
	path := filepath.Join(dir, "config.json")
	if m.config, err = os.ReadFile(path); err != nil {
		return fmt.Errorf("%s is not a model folder: %w", dir, err)
	}
	var vision encoderConfig
	if vision, m.Head, err = parseConfig(m.config); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if m.Letterbox, err = picture.LoadSAM(dir); err != nil {
		return err
	}
	if m.Letterbox.Size != vision.ImageSize {
		return fmt.Errorf("%s: the preprocessor makes images of %d pixels, and the encoder takes %d", dir, m.Letterbox.Size, vision.ImageSize)
	}
	if m.files, err = safetensors.OpenDir(dir); err != nil {
		return err
	}
	frozen, decoding := map[string]tensor.Stored{}, map[string]tensor.Stored{}
	for _, name := range m.files.Names() {
		if strings.HasPrefix(name, decoderModule+".") {
			decoding[name], _ = m.files.Get(name)
		} else {
			frozen[name], _ = m.files.Get(name)
		}
	}
	m.frozen = nn.NewWeights(frozen)
	m.encoder, m.Prompts = newEncoder(vision, m.frozen.In("vision_encoder")), NewPromptEncoder(m.Head.Width, m.frozen)
	m.frozen.Expect(tensor.Encoding)
	decoder := nn.NewWeights(decoding)
	NewDecoder(m.Head, decoder)
	m.decoder = decoder.Bound()
	return problems.Report("the weights in "+dir+" do not fit its config.json", append(m.frozen.Problems(), decoder.Problems()...))
}

func parseConfig(data []byte) (encoderConfig, adapter.MaskHead, error) {
	type decoderConfig struct {
		Width      int     `json:"hidden_size"`
		MLPWidth   int     `json:"mlp_dim"`
		Layers     int     `json:"num_hidden_layers"`
		Heads      int     `json:"num_attention_heads"`
		Outputs    int     `json:"num_multimask_outputs"`
		Narrowing  int     `json:"attention_downsample_rate"`
		Activation string  `json:"hidden_act"`
		NormEps    float64 `json:"layer_norm_eps"`
	}
	c := struct {
		Type    string        `json:"model_type"`
		Vision  encoderConfig `json:"vision_config"`
		Decoder decoderConfig `json:"mask_decoder_config"`
	}{Vision: baseEncoder(), Decoder: decoderConfig{
		Published.Width, Published.MLPWidth, Published.Layers, Published.Heads, Published.MaskTokens - 1, narrowing, "relu", Published.NormEps,
	}}
	err := json.Unmarshal(data, &c)
	v, d := c.Vision, c.Decoder
	v.MLPWidth = cmp.Or(v.MLPWidth, int(v.MLPRatio*float64(v.Width)))
	head := adapter.MaskHead{Width: d.Width, MLPWidth: d.MLPWidth, Layers: d.Layers, Heads: d.Heads, MaskTokens: d.Outputs + 1, NormEps: d.NormEps}
	switch {
	case err != nil:
	case c.Type != "sam":
		err = fmt.Errorf("model_type is %q, and must be \"sam\", as in facebook/sam-vit-base", c.Type)
	case v.Activation != "gelu" || d.Activation != "relu" || d.Narrowing != narrowing || !v.Absolute || !v.Relative:
		err = errors.New("only the published hidden_act, attention_downsample_rate, use_abs_pos and use_rel_pos are implemented")
	case !nn.Plausible(v.ImageSize, v.PatchSize, v.Layers, v.Heads, v.Window) || v.ImageSize%v.PatchSize != 0 || v.Width%v.Heads != 0:
		err = errors.New("vision_config's sizes do not describe a model")
	case v.OutputWidth != d.Width:
		err = errors.New("the encoder's output_channels are not the mask decoder's hidden_size")
	default:
		err = CheckHead(head)
	}
	return v, head, err
}

// DecoderWeights returns the mask decoder's tensors, as [NewDecoder] names them. They last until Close.
func (m *Model) DecoderWeights() map[string]tensor.Stored { return m.decoder }

// Load puts the two encoders on a device. It runs on that device.
func (m *Model) Load(d *tensor.Device, dtype tensor.DType) {
	m.frozen.Load(d, dtype, m.files.Release)
}

// Close frees the files.
func (m *Model) Close() {
	if m.files != nil {
		m.files.Close()
	}
}

// Digest is a hash of the checkpoint's part in what [Model.Encode] gives.
func (m *Model) Digest() []byte { return m.frozen.Digest(m.files.Release, string(m.config)) }

// Pixels prepares an image for [Model.Encode]. It needs no device.
func (m *Model) Pixels(img image.Image) tensor.Stored {
	return tensor.StoreFloats(m.Letterbox.Pixels(img), channels, m.Letterbox.Size, m.Letterbox.Size)
}

// Encode turns pixels [3, size, size] into features [1, patches, width].
func (m *Model) Encode(pixels tensor.Tensor) tensor.Tensor { return m.encoder.forward(pixels) }

// Patches is the number of feature vectors that an image becomes.
func (m *Model) Patches() int { return m.encoder.side * m.encoder.side }

// Footprint returns the bytes of the frozen weights, and those that encoding an image takes.
func (m *Model) Footprint(onCPU bool, dtype tensor.DType) (frozen, encoding int) {
	e, patches := m.encoder, m.Patches()
	return m.frozen.Bytes(onCPU, dtype), patches * (12*e.Width + 2*e.MLPWidth + patches) * dtype.Size()
}
