package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/hub"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// A checkpoint is a model's files, as they would be in transformers' layout. One in its authors' layout is translated to that.
type checkpoint struct {
	dir      string
	config   []byte
	family   *family
	tensors  map[string]tensor.Stored
	original bool
	// preprocessor is set where the family cannot read it from dir.
	preprocessor *picture.Preprocessor

	lora         string // a LoRA folder of LLaVA's, which completes a plain Llama
	inspecting   bool   // no weights are downloaded
	settingsOnly bool   // so some are lacking
	progress     io.Writer
	files        []*safetensors.Set
}

// header is what tells the kinds of checkpoint apart.
type header struct {
	Type         string `json:"model_type"`
	Quantization any    `json:"quantization_config"`
	Tower        string `json:"mm_vision_tower"`
}

// read finds the checkpoint's family before it fetches any weights.
func (c *checkpoint) read(ctx context.Context, nameOrDir string) (err error) {
	if c.dir, err = hub.ResolveSettings(ctx, nameOrDir); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(c.dir, adapter.LLaVAExtras)); err == nil {
		return fmt.Errorf("%s is one of LLaVA's LoRA folders: give it as the adapter", c.dir)
	}
	path := filepath.Join(c.dir, "config.json")
	h, err := c.readConfig(path)
	if err == nil && h.Type == "llama" && c.lora != "" {
		path = filepath.Join(c.lora, "config.json")
		h, err = c.readConfig(path)
	} else {
		c.lora = ""
	}
	if err != nil {
		return err
	}
	translate, err := c.findFamily(h)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if c.dir, c.tensors, err = c.fetch(ctx, nameOrDir); err != nil || translate == nil {
		return err
	}
	c.original = true
	if err := translate(ctx, c); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (c *checkpoint) readConfig(path string) (h header, err error) {
	if c.config, err = os.ReadFile(path); err != nil {
		return h, fmt.Errorf("%s is not a model folder: %w", filepath.Dir(path), err)
	}
	if err := json.Unmarshal(c.config, &h); err != nil {
		return h, fmt.Errorf("%s: %w", path, err)
	}
	return h, nil
}

// findFamily returns the translation that the checkpoint needs, if any.
func (c *checkpoint) findFamily(h header) (translate func(context.Context, *checkpoint) error, err error) {
	switch {
	case h.Quantization != nil:
		return nil, errors.New("quantized checkpoints (quantization_config) are not implemented")
	case h.Tower != "" && (h.Type == llava.modelType || h.Type == "llava_llama"):
		c.family = &llava
		return translateLLaVA, nil
	case h.Type == originalInternVL:
		c.family = &internVL
		return translateInternVL, nil
	}
	if c.family, err = familyOf(h.Type); h.Type == "llama" {
		err = fmt.Errorf("%w. A plain Llama can be a part in 'model assemble', or for inference the base of one of LLaVA's LoRA folders", err)
	}
	return nil, err
}

// fetch returns the folder and the tensors of a model, or of a part of one.
func (c *checkpoint) fetch(ctx context.Context, nameOrDir string) (dir string, tensors map[string]tensor.Stored, err error) {
	if _, notLocal := os.Stat(nameOrDir); c.inspecting && notLocal != nil {
		c.settingsOnly = true
		dir, err = hub.ResolveSettings(ctx, nameOrDir)
		return dir, map[string]tensor.Stored{}, err
	}
	if dir, err = hub.Resolve(ctx, nameOrDir, c.progress); err != nil {
		return "", nil, err
	}
	tensors, err = c.keep(safetensors.OpenDir(dir))
	return dir, tensors, err
}

// keep returns the tensors of files that were just opened, and closes those with the checkpoint.
func (c *checkpoint) keep(set *safetensors.Set, err error) (map[string]tensor.Stored, error) {
	if err != nil {
		return nil, err
	}
	c.files = append(c.files, set)
	tensors := map[string]tensor.Stored{}
	for _, name := range set.Names() {
		tensors[name], _ = set.Get(name)
	}
	return tensors, nil
}

// release lets go of the memory of a tensor that has been read.
func (c *checkpoint) release(stored tensor.Stored) {
	for _, set := range c.files {
		set.Release(stored)
	}
}

func (c *checkpoint) closeFiles() {
	for _, set := range c.files {
		set.Close()
	}
}
