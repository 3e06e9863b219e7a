// Package adapter reads and writes adapters: PEFT folders with a manifest of Fovea's beside the weights.
// It also reads the LoRA folders of LLaVA's original code.
package adapter

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/staging"
)

// FormatVersion is the version of the manifests that this build writes.
const FormatVersion = 2

// BoxConvention is how prompts write a box: left, right, top and bottom, from 0 to 1 on the picture the encoder sees.
const BoxConvention = "lrtb-unit-view"

// The files of an adapter that hold tensors.
const (
	WeightsFile    = "adapter_model.safetensors"
	OwnWeightsFile = "fovea.safetensors" // if it has modules that the base lacks, which PEFT has no place for
)

// LLaVAExtras is where LLaVA's original code saves what a LoRA run trained in full, such as the projector.
const LLaVAExtras = "non_lora_trainables.bin"

// Own starts the name of each weight in [OwnWeightsFile].
const Own = "fovea"

// IsOwn reports whether a weight belongs to a module that the base lacks.
func IsOwn(name string) bool { return strings.HasPrefix(name, Own+".") }

const (
	configFile   = "adapter_config.json"
	manifestFile = "fovea.json"
	torchFile    = "adapter_model.bin" // what older PEFT writes in place of WeightsFile
	peftPrefix   = "base_model.model."
)

// The endings of weight names, after the path of the layer they belong to.
const (
	Down   = ".lora_A.weight"
	Up     = ".lora_B.weight"
	Weight = ".weight"
	Bias   = ".bias"
)

// IsLoRA reports whether a weight is one of LoRA's matrices.
func IsLoRA(name string) bool { return strings.HasSuffix(name, Down) || strings.HasSuffix(name, Up) }

// Adapter is an adapter in host memory.
type Adapter struct {
	Dir      string // where it was read from
	Config   Config
	Manifest *Manifest // nil for an adapter that Fovea did not write
	// Weights holds LoRA's matrices and the layers trained in full, under their names in
	// transformers, and the adapter's own modules.
	Weights map[string]safetensors.Entry
	// FromLLaVA says that the folder has [LLaVAExtras]. Weights then includes those tensors, which
	// Config does not list, and all the names are those of LLaVA's original code.
	FromLLaVA bool
	// Layers says what the adapter does to each module of the base, by path. [Adapter.Resolve] sets it.
	Layers map[string]Layer
}

// Manifest records what an adapter is for and how it was prompted.
type Manifest struct {
	Version       int      `json:"format_version"`
	Role          string   `json:"role"`
	Base          Base     `json:"base"`
	PromptFormat  string   `json:"prompt_format"`
	SplitImages   bool     `json:"split_images"`
	BoxConvention string   `json:"box_convention"`
	AddedTokens   []string `json:"added_tokens"` // their ids follow the tokenizer's last

	Resampler *Resampler `json:"resampler,omitempty"`
	MaskHead  *MaskHead  `json:"mask_head,omitempty"`
}

// Resampler gives the sizes of the Perceiver that turns a close-up into a few tokens.
type Resampler struct {
	Tokens   int `json:"tokens"`
	Layers   int `json:"layers"`
	Heads    int `json:"heads"`
	HeadSize int `json:"head_size"`
}

// MaskHead describes SAM's mask decoder, and the image features that it reads.
type MaskHead struct {
	SAM        *Base   `json:"sam"` // whose encoder gives the features; nil for the base model's own
	Width      int     `json:"width"`
	MLPWidth   int     `json:"mlp_width"`
	Layers     int     `json:"layers"`
	Heads      int     `json:"heads"`
	MaskTokens int     `json:"mask_tokens"`
	NormEps    float64 `json:"norm_eps"`
}

// Base identifies the model that an adapter was trained on.
type Base struct {
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
}

// Find returns the adapters at a path: the folder itself, or its subfolders and the runs among them.
func Find(path string) ([]string, error) {
	if isAdapter(path) {
		return []string{path}, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fmt.Errorf("adapter: %w", err)
	}
	var found []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") { // still being written
			continue
		}
		if dir := filepath.Join(path, entry.Name()); isAdapter(dir) {
			found = append(found, dir)
		} else if ofRun := filepath.Join(dir, "adapter"); isAdapter(ofRun) {
			found = append(found, ofRun)
		}
	}
	if _, err := os.Stat(filepath.Join(path, "checkpoints")); found == nil && err == nil {
		return nil, fmt.Errorf("the run in %s has not finished: resume it, or name one of the folders in its checkpoints/", path)
	}
	if found == nil {
		return nil, fmt.Errorf("%s holds no adapter: there is no %s in it or in its subfolders", path, configFile)
	}
	return found, nil
}

// CheckReplaceable returns an error if a folder holds anything but the files that [Adapter.Write] writes.
func CheckReplaceable(dir string) error {
	return staging.CheckReplaceable(dir, isAdapter, configFile, manifestFile, WeightsFile, OwnWeightsFile)
}

func isAdapter(dir string) bool { return has(dir, configFile) }

func has(dir, file string) bool {
	_, err := os.Stat(filepath.Join(dir, file))
	return err == nil
}

// Read loads the adapter in a folder.
func Read(dir string) (*Adapter, error) {
	a := &Adapter{Dir: dir, Weights: map[string]safetensors.Entry{}}
	if err := jsonfile.Read(filepath.Join(dir, configFile), &a.Config); err != nil {
		return nil, err
	}
	if err := a.readManifest(); err != nil {
		return nil, err
	}
	// A link whose target is gone must fail, or the adapter would run without its projector.
	_, err := os.Lstat(filepath.Join(dir, LLaVAExtras))
	a.FromLLaVA = err == nil
	for _, file := range a.weightFiles() {
		if err := a.readWeights(file); err != nil {
			return nil, err
		}
	}
	return a, nil
}

// weightFiles returns the files to read. Where two have a tensor, the later wins, as in LLaVA's loader.
func (a *Adapter) weightFiles() (files []string) {
	if a.FromLLaVA {
		files = append(files, LLaVAExtras)
	}
	if !has(a.Dir, WeightsFile) && has(a.Dir, torchFile) {
		files = append(files, torchFile)
	} else {
		files = append(files, WeightsFile)
	}
	if m := a.Manifest; m != nil && (m.Resampler != nil || m.MaskHead != nil) {
		files = append(files, OwnWeightsFile)
	}
	return files
}

func (a *Adapter) readWeights(file string) error {
	weights, err := safetensors.Open(filepath.Join(a.Dir, file))
	if err != nil {
		return err
	}
	defer weights.Close()
	spellings := map[string]string{}
	for _, name := range weights.Names() {
		if strings.Contains(name, ".original_module.") { // the base's copy of a module that is trained in full
			continue
		}
		entry, _ := weights.Get(name)
		plain := wrappers.ReplaceAllString(strings.TrimPrefix(name, peftPrefix), "$1.")
		if other, seen := spellings[plain]; seen && !bytes.Equal(entry.Data, a.Weights[plain].Data) {
			return fmt.Errorf("%s holds more than one adapter: it has both %s and %s", filepath.Join(a.Dir, file), other, name)
		}
		entry.Data = bytes.Clone(entry.Data)
		a.Weights[plain], spellings[plain] = entry, name
	}
	return nil
}

// wrappers matches what PEFT's own modules add to a weight's name. A raw state dict has the adapter's name in it too, such as "default".
var wrappers = regexp.MustCompile(`(?:(\.lora_[AB])\.[^.]+|\.modules_to_save\.[^.]+|\.base_layer)\.`)

// peftName returns the name that PEFT saves a weight under.
func (a *Adapter) peftName(name string) string {
	ending := filepath.Ext(name)
	if layer := strings.TrimSuffix(name, ending); a.Has(layer + Down) {
		name = layer + ".base_layer" + ending
	}
	return peftPrefix + name
}

// Has reports whether the adapter holds a weight.
func (a *Adapter) Has(name string) bool {
	_, ok := a.Weights[name]
	return ok
}

func (a *Adapter) readManifest() error {
	path := filepath.Join(a.Dir, manifestFile)
	err := jsonfile.Read(path, &a.Manifest)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || a.Manifest == nil:
		return err
	case a.Manifest.Version > FormatVersion:
		return fmt.Errorf("%s was written by a newer Fovea (format version %d): upgrade to use it", path, a.Manifest.Version)
	}
	return nil
}

// Write saves the adapter's files into a folder that exists.
func (a *Adapter) Write(dir string) error {
	files := map[string]map[string]safetensors.Entry{WeightsFile: {}, OwnWeightsFile: {}}
	for name, entry := range a.Weights {
		if IsOwn(name) {
			files[OwnWeightsFile][name] = entry
		} else {
			files[WeightsFile][a.peftName(name)] = entry
		}
	}
	err := errors.Join(jsonfile.Write(filepath.Join(dir, configFile), a.Config), jsonfile.Write(filepath.Join(dir, manifestFile), a.Manifest))
	for file, weights := range files {
		if len(weights) > 0 {
			err = errors.Join(err, safetensors.WriteFile(filepath.Join(dir, file), weights, map[string]string{"format": "pt"}))
		}
	}
	return err
}
