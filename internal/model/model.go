// Package model runs vision-language models: an image encoder (the tower), a projector and a decoder.
//
// There is one of each. A family, such as LLaVA-1.5, is a small file that maps a checkpoint onto them.
package model

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/fovea-vlm/fovea/internal/hub"
	"github.com/fovea-vlm/fovea/internal/model/sam"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/safetensors"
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

	family    *family
	config    []byte
	files     *safetensors.Set
	weights   nn.Weights
	tower     *vit
	projector projector
	template  prompt.Template
	sams      []*sam.Model // that its seg adapters need
}

// Open reads a model by Hub name or folder, downloading it if need be. It checks every tensor's
// name and shape, and reads none of their data.
func Open(ctx context.Context, nameOrDir string, progress io.Writer) (*Model, error) {
	dir, err := hub.Resolve(ctx, nameOrDir, progress)
	if err != nil {
		return nil, err
	}
	m := &Model{Name: hub.Name(nameOrDir, dir)}
	for _, read := range []func(dir string) error{m.bindWeights, m.readImageSettings, m.readTextSettings} {
		if err := read(dir); err != nil {
			m.Close()
			return nil, err
		}
	}
	return m, nil
}

func (m *Model) bindWeights(dir string) (err error) {
	configPath := filepath.Join(dir, "config.json")
	if m.config, err = os.ReadFile(configPath); err != nil {
		return fmt.Errorf("%s is not a model folder: %w", dir, err)
	}
	if m.family, err = findFamily(m.config); err != nil {
		return fmt.Errorf("%s: %w", configPath, err)
	}
	if m.files, err = safetensors.OpenDir(dir); err != nil {
		return err
	}
	stored := map[string]tensor.Stored{}
	for _, name := range m.files.Names() {
		stored[m.family.rename(name)], _ = m.files.Get(name)
	}
	m.weights, m.template = nn.NewWeights(stored), m.family.template
	if err := m.family.bind(m, m.config); err != nil {
		return fmt.Errorf("%s: %w", configPath, err)
	}
	return problems.Report("the weights in "+dir+" do not fit its config.json", m.weights.Problems())
}

func (m *Model) readImageSettings(dir string) (err error) {
	if m.Preprocessor, err = m.family.preprocessor(dir); err != nil {
		return err
	}
	if m.Preprocessor.Size != m.tower.imageSize {
		return fmt.Errorf("%s: the preprocessor makes tiles of %d pixels, and the encoder takes %d", dir, m.Preprocessor.Size, m.tower.imageSize)
	}
	return nil
}

func (m *Model) readTextSettings(dir string) (err error) {
	if m.Tokenizer, err = tokenizer.Load(dir); err != nil {
		return err
	}
	if _, known := m.Tokenizer.ID(m.template.StartToken); !known && m.family == &llava { // on another Llama than Vicuna
		if m.template.StartToken, m.template.EndToken, err = readEndTokens(dir); err != nil {
			return err
		}
	}
	if m.Prompts, err = prompt.NewBuilder(m.template, m.Tokenizer, m.TokensPerTile()); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	m.StopTokens, err = readStopTokens(dir)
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
	m.DType, err = m.Device.ChooseDType(dtype)
	return err
}

// Load puts the weights on the device, laid out for the decoder's use: [tensor.Training] or [tensor.Decoding].
func (m *Model) Load(use tensor.Use) error {
	tower, projector, _ := m.parts()
	m.weights.Expect(use)
	tower.Expect(tensor.Encoding)
	projector.Expect(tensor.Training)
	return m.Device.Run(func() {
		m.weights.Load(m.Device, m.DType, m.files.Release)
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
	if m.files != nil {
		m.files.Close()
	}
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
	return tower.Digest(m.files.Release, m.DType, m.Device.IsCPU(), string(m.config))
}

// NewKVCache makes room for a sequence of capacity tokens.
func (m *Model) NewKVCache(capacity int) *nn.KVCache {
	return nn.NewKVCache(m.Device, m.DType, m.Decoder.Layers, m.Decoder.KVHeads, capacity, m.Decoder.HeadSize)
}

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
