// Package model runs vision-language models: an image encoder (the tower), a projector and a decoder.
//
// There is one of each. A family, such as LLaVA-1.5, is a small file that maps a checkpoint onto them.
package model

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/fovea-vlm/fovea/internal/hub"
	"github.com/fovea-vlm/fovea/internal/model/sam"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// Model is a frozen base model. [Open] checks it and gives its text and image processing, and
// [Model.Place] and [Model.Load] ready its maths.
type Model struct {
	Name         string // on the Hub, or an absolute path
	Tokenizer    *tokenizer.Tokenizer
	Prompts      *prompt.Builder
	Preprocessor picture.Preprocessor
	StopTokens   []int
	Decoder      *Decoder

	// Set by Place.
	Device *tensor.Device
	DType  tensor.DType

	checkpoint
	weights   nn.Weights
	tower     *vit
	projector projector
	newline   *nn.Param // the embedding that ends a row of an image, in LLaVA-NeXT
	template  prompt.Template
	sams      []*sam.Model // that its seg adapters need
}

// Open reads a model by Hub name or folder, downloading it if need be. It checks every tensor's
// name and shape, and reads none of their data.
func Open(ctx context.Context, nameOrDir string, progress io.Writer) (*Model, error) {
	return OpenUnder(ctx, nameOrDir, "", progress)
}

// OpenUnder is [Open] for the base of one of LLaVA's LoRA folders. That may be a plain Llama, which the folder then completes.
func OpenUnder(ctx context.Context, nameOrDir, lora string, progress io.Writer) (*Model, error) {
	return open(ctx, nameOrDir, checkpoint{lora: lora, progress: progress})
}

func open(ctx context.Context, nameOrDir string, c checkpoint) (*Model, error) {
	m := &Model{checkpoint: c}
	err := m.read(ctx, nameOrDir)
	for _, read := range []func() error{m.bindWeights, m.readImageSettings, m.readTextSettings} {
		if err == nil {
			err = read()
		}
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	m.Name = hub.Name(nameOrDir, m.dir)
	return m, nil
}

func (m *Model) bindWeights() error {
	stored := map[string]tensor.Stored{}
	for name, weight := range m.tensors {
		stored[m.family.rename(name)] = weight
	}
	m.weights, m.template = nn.NewWeights(stored), m.family.template
	if err := m.family.bind(m, m.config); err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(m.dir, "config.json"), err)
	}
	tower, projector, _ := m.parts()
	tower.Expect(tensor.Encoding)
	projector.Expect(tensor.Training) // Qwen's lies within the tower
	if m.settingsOnly {
		return nil
	}
	return problems.Report("the weights in "+m.dir+" do not fit its config.json", m.weights.Problems())
}

func (m *Model) readImageSettings() (err error) {
	if m.preprocessor != nil {
		m.Preprocessor = *m.preprocessor
	} else if m.Preprocessor, err = m.family.preprocessor(m.dir); err != nil {
		return err
	}
	record, err := m.readRecord()
	if err != nil {
		return err
	}
	if merged := record.Merged; len(merged) > 0 && !merged[len(merged)-1].SplitImages { // which some processors have no setting for
		m.Preprocessor.Split = false
	}
	made, taken := m.Preprocessor.Size, m.tower.imageSize
	if m.tower.windows != nil { // which takes any number of cells
		m.tower.imageSize, made, taken = made, m.Preprocessor.Cell, m.tower.patchSize*m.projector.fold
	}
	if made != taken {
		return fmt.Errorf("%s: the preprocessor makes squares of %d pixels, and the encoder takes %d", m.dir, made, taken)
	}
	return nil
}

func (m *Model) readTextSettings() (err error) {
	if m.Tokenizer, err = tokenizer.Load(m.dir); err != nil {
		return err
	}
	if _, known := m.Tokenizer.ID(m.template.StartToken); !known && m.family == &llava { // on another Llama than Vicuna
		if m.template.StartToken, m.template.EndToken, err = readEndTokens(m.dir); err != nil {
			return err
		}
	}
	if _, known := m.Tokenizer.ID(m.template.ImageToken); !known && m.original && m.family == &llava { // any id can hold the place
		m.template.ImageToken = "<unk>"
	}
	if m.Prompts, err = prompt.NewBuilder(m.template, m.Tokenizer, m.TokensPerTile()); err != nil {
		return fmt.Errorf("%s: %w", m.dir, err)
	}
	m.StopTokens, err = readStopTokens(m.dir)
	m.StopTokens = append(m.StopTokens, m.Prompts.EndOfTurn())
	return err
}

func (m *Model) parts() (tower, projector, decoder nn.Weights) {
	return m.weights.In(m.family.tower), m.weights.In(m.family.projector), m.weights.In(m.family.decoder)
}

// Place opens the device that the model will run on. Device and dtype are named as on the command line.
func (m *Model) Place(device, dtype string) (err error) {
	if m.Device, err = tensor.Open(device); err != nil {
		return err
	}
	if m.Device.IsCPU() && device != "cpu" && m.progress != nil {
		if warning := tensor.UnusedGPU(); warning != "" {
			fmt.Fprintln(m.progress, warning)
		}
	}
	m.DType, err = m.Device.ChooseDType(dtype)
	return err
}

// Load puts the weights on the device, laid out for the decoder's use: training or decoding.
func (m *Model) Load(use tensor.Use) error {
	if use != tensor.Training {
		tower, projector, decoder := m.parts()
		tower.Expect(tensor.EncodingUnpacked)
		projector.Expect(tensor.EncodingUnpacked)
		decoder.Expect(use)
		m.Decoder.head.Frozen.Use = tensor.Decoding // int8 would cost the most accuracy here
	}
	return m.Device.Run(func() {
		m.weights.Load(m.Device, m.DType, m.release)
		for _, encoder := range m.sams {
			encoder.Load(m.Device, m.DType)
		}
	})
}

// Close frees the model's device and files.
func (m *Model) Close() {
	if m.Device != nil {
		m.Device.Close()
	}
	m.closeFiles()
	for _, encoder := range m.sams {
		encoder.Close()
	}
}

// TokensPerTile is the number of embeddings that a tile of an image becomes.
func (m *Model) TokensPerTile() int {
	side := m.tower.side() / m.projector.fold
	return side * side
}

// Fingerprint identifies the base's weights, so that an adapter is not put on another base.
func (m *Model) Fingerprint() string { return m.weights.Fingerprint() }

// towerDigest is a hash of everything in a placed model that decides what the tower gives.
func (m *Model) towerDigest() []byte {
	tower, _, _ := m.parts()
	return tower.Digest(m.release, m.DType, m.Device.IsCPU(), string(m.config))
}

// NewKVCache returns a cache that lasts until it is freed, and also keeps the queries of the recorded layers.
func (m *Model) NewKVCache(recorded ...int) *nn.KVCache {
	return nn.NewKVCache(m.Device, m.DType, m.Decoder.CacheShape, recorded...)
}

// Weights counts all the weights that are run.
func (m *Model) Weights() int { return m.weights.Count() }

// DecoderWeights counts the weights of the decoder's linear layers, without the head.
func (m *Model) DecoderWeights() int {
	_, _, decoder := m.parts()
	return countWeights(decoder)
}

// TowerShare estimates the tower's part of the arithmetic in a training step on an image.
func (m *Model) TowerShare() float64 {
	tower, _, _ := m.parts()
	encoding := float64(countWeights(tower) * m.tower.side() * m.tower.side())
	decoding := float64(2 * m.DecoderWeights() * m.TokensPerTile()) // forward and backward
	return encoding / (encoding + decoding)
}

func countWeights(w nn.Weights) int {
	count := 0
	for _, linear := range w.Linears() {
		count += linear.In * linear.Out
	}
	return count
}
