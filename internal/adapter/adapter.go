// Package adapter reads and writes adapters: PEFT folders with a manifest of Fovea's beside the weights.
package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fovea-vlm/fovea/internal/safetensors"
)

// FormatVersion is the version of the manifests that this build writes.
const FormatVersion = 1

// BoxConvention is how prompts write a box: left, right, top and bottom, from 0 to 1 on the picture the encoder sees.
const BoxConvention = "lrtb-unit-view"

// WeightsFile is the file of an adapter that holds its tensors.
const WeightsFile = "adapter_model.safetensors"

const (
	configFile   = "adapter_config.json"
	manifestFile = "fovea.json"
	peftPrefix   = "base_model.model."
)

// The endings of weight names, after the path of the layer they belong to.
const (
	Down   = ".lora_A.weight"
	Up     = ".lora_B.weight"
	Weight = ".weight"
	Bias   = ".bias"
)

// Adapter is an adapter in host memory.
type Adapter struct {
	Dir      string // where it was read from
	Config   Config
	Manifest *Manifest // nil for an adapter that Fovea did not write
	// Weights holds LoRA's matrices and the layers trained in full, under their names in transformers.
	Weights map[string]safetensors.Entry
}

// Manifest records what an adapter is for and how it was prompted.
type Manifest struct {
	Version       int      `json:"format_version"`
	Role          string   `json:"role"`
	Base          Base     `json:"base"`
	PromptFormat  string   `json:"prompt_format"`
	SplitImages   bool     `json:"split_images"`
	BoxConvention string   `json:"box_convention"`
	AddedTokens   []string `json:"added_tokens"`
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

func isAdapter(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, configFile))
	return err == nil
}

// Read loads the adapter in a folder.
func Read(dir string) (*Adapter, error) {
	a := &Adapter{Dir: dir, Weights: map[string]safetensors.Entry{}}
	if err := readJSON(filepath.Join(dir, configFile), &a.Config); err != nil {
		return nil, err
	}
	if err := a.readManifest(); err != nil {
		return nil, err
	}
	weights, err := safetensors.Open(filepath.Join(dir, WeightsFile))
	if err != nil {
		return nil, err
	}
	defer weights.Close()
	for _, name := range weights.Names() {
		entry, _ := weights.Get(name)
		entry.Data = bytes.Clone(entry.Data)
		a.Weights[strings.Replace(strings.TrimPrefix(name, peftPrefix), ".base_layer.", ".", 1)] = entry
	}
	return a, nil
}

func (a *Adapter) readManifest() error {
	path := filepath.Join(a.Dir, manifestFile)
	err := readJSON(path, &a.Manifest)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || a.Manifest == nil:
		return err
	case a.Manifest.Version > FormatVersion || len(a.Manifest.AddedTokens) > 0:
		return fmt.Errorf("%s was written by a newer Fovea (format version %d): upgrade to use it", path, a.Manifest.Version)
	}
	return nil
}

// Write saves the adapter's files into a folder that exists.
func (a *Adapter) Write(dir string) error {
	weights := make(map[string]safetensors.Entry, len(a.Weights))
	for name, entry := range a.Weights {
		weights[peftPrefix+name] = entry
	}
	return errors.Join(
		writeJSON(filepath.Join(dir, configFile), a.Config),
		writeJSON(filepath.Join(dir, manifestFile), a.Manifest),
		safetensors.WriteFile(filepath.Join(dir, WeightsFile), weights, map[string]string{"format": "pt"}),
	)
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o666)
}
