package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/internal/hub"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/nn"
	"github.com/fovea-vlm/fovea/internal/safetensors"
	"github.com/fovea-vlm/fovea/internal/staging"
	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// settings are a JSON object that is passed on with few changes.
type settings map[string]any

// UnmarshalJSON keeps numbers as they are written, since transformers refuses 1 where it wants 1.0.
func (s *settings) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(s))
}

// An assembly is a LLaVA checkpoint in the making.
type assembly struct {
	Parts
	weights   map[string]tensor.Stored // under the published LLaVA's names
	config    settings
	files     map[string]any // the JSON files, by name
	opened    checkpoint
	tower     visionConfig
	textWidth int
}

// Parts are what a model is assembled from.
type Parts struct {
	Vision, Text string // Hub names or folders: CLIP, SigLIP or DINOv2, and a Llama
	ImageSize    int    // for DINOv2, which can take any; 0 for the encoder's own
	Seed         uint64 // of the random weights
}

// Assemble joins the parts with a random projector, and writes them to a new folder in transformers' LLaVA layout.
func Assemble(ctx context.Context, parts Parts, out string, progress io.Writer) error {
	if entries, _ := os.ReadDir(out); len(entries) > 0 {
		return fmt.Errorf("%s is not empty: choose another folder", out)
	}
	a := &assembly{Parts: parts, weights: map[string]tensor.Stored{}, config: settings{
		"architectures": []string{"LlavaForConditionalGeneration"}, "model_type": llava.modelType,
		"vision_feature_layer": -2, "projector_hidden_act": "gelu",
	}}
	a.files = map[string]any{"config.json": a.config}
	defer a.opened.closeFiles()
	for i, add := range []func(dir string) error{a.addTower, a.addDecoder} {
		name := []string{a.Vision, a.Text}[i]
		dir, err := hub.Resolve(ctx, name, progress)
		if err != nil {
			return err
		}
		if err := add(dir); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	projector := nn.NewWeights(a.weights).OrFresh(rand.New(rand.NewPCG(a.Seed, 0))).In("multi_modal_projector")
	projector.Linear("linear_1", a.tower.Width, a.textWidth, true)
	projector.Linear("linear_2", a.textWidth, a.textWidth, true)
	return staging.WriteDir(out, func(dir string) error { return a.write(ctx, dir) })
}

// write saves the checkpoint, and proves that it opens.
func (a *assembly) write(ctx context.Context, dir string) error {
	err := safetensors.WriteFile(filepath.Join(dir, safetensors.SingleFile), a.weights, map[string]string{"format": "pt"})
	for name, content := range a.files {
		err = errors.Join(err, jsonfile.Write(filepath.Join(dir, name), content))
	}
	if err != nil {
		return err
	}
	return checkOpens(ctx, dir)
}

// take adds the tensors of a checkpoint whose names start with a prefix.
func (a *assembly) take(dir, prefix, module string) error {
	tensors, err := a.opened.keep(safetensors.OpenDir(dir))
	if err != nil {
		return err
	}
	for name, stored := range within(tensors, prefix) {
		a.weights[module+"."+name] = stored
	}
	return nil
}

// within keeps the tensors whose names start with a prefix, unless none does.
func within(tensors map[string]tensor.Stored, prefix string) map[string]tensor.Stored {
	kept := maps.Clone(tensors)
	if maps.DeleteFunc(kept, func(name string, _ tensor.Stored) bool { return !strings.HasPrefix(name, prefix) }); len(kept) == 0 {
		return tensors
	}
	return kept
}

// towerSettings returns an image encoder's own config, which may lie beside that of a text encoder.
func towerSettings(config settings) settings {
	if inner, ok := config["vision_config"].(map[string]any); ok {
		inner["model_type"] = fmt.Sprint(config["model_type"], "_vision_model")
		return inner
	}
	return config
}

func (a *assembly) addTower(dir string) error {
	var config, preprocessor settings
	err := errors.Join(jsonfile.Read(filepath.Join(dir, "config.json"), &config), jsonfile.Read(filepath.Join(dir, "preprocessor_config.json"), &preprocessor))
	if err != nil {
		return err
	}
	config = towerSettings(config)
	encoded, err := json.Marshal(config)
	if err != nil {
		return err
	}
	var kind towerKind
	if a.tower, kind, err = readTower(encoded); err != nil {
		return fmt.Errorf("%w; the image encoder must be CLIP, SigLIP or DINOv2", err)
	}
	if err := a.take(dir, "vision_model.", "vision_tower"); err != nil {
		return err
	}
	size, err := a.fitImageSize(preprocessor)
	side := size / max(int(a.tower.PatchSize), 1)
	config["image_size"] = size
	a.config["vision_config"], a.config["vision_feature_select_strategy"] = config, kind.features
	a.config["image_seq_length"] = side * side
	a.files["preprocessor_config.json"] = settings{
		"image_processor_type": "LlavaImageProcessor", "processor_class": "LlavaProcessor", "do_pad": true, "resample": 3,
		"size": settings{"shortest_edge": size}, "crop_size": settings{"height": size, "width": size},
		"image_mean": preprocessor["image_mean"], "image_std": preprocessor["image_std"],
	}
	a.files["processor_config.json"] = settings{
		"processor_class": "LlavaProcessor", "patch_size": a.tower.PatchSize, "vision_feature_select_strategy": kind.features,
		"num_additional_image_tokens": map[string]int{"default": 1}[kind.features],
	}
	return err
}

// fitImageSize returns the size that the encoder will see. DINOv2 is by default run at its preprocessor's, not at the one it is stored for.
func (a *assembly) fitImageSize(preprocessor settings) (int, error) {
	stored, patch := int(a.tower.ImageSize), max(int(a.tower.PatchSize), 1)
	if a.tower.Type != "dinov2" {
		if a.ImageSize != 0 && a.ImageSize != stored {
			return 0, fmt.Errorf("it takes images of %d pixels only", stored)
		}
		return stored, nil
	}
	crop, _ := preprocessor["crop_size"].(map[string]any)
	usual, _ := strconv.Atoi(fmt.Sprint(crop["height"]))
	size := cmp.Or(a.ImageSize, usual, stored)
	if !nn.Plausible(size) || size%patch != 0 {
		return 0, fmt.Errorf("the image size is %d, and must be a multiple of %d up to 4096", size, patch)
	}
	return size, a.resizePositions(size / patch)
}

// resizePositions interpolates DINOv2's position table to side × side patches, as transformers does in each pass.
func (a *assembly) resizePositions(side int) error {
	const name = "vision_tower.embeddings.position_embeddings"
	d, err := tensor.Open("cpu")
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Run(func() {
		table := d.Load(a.weights[name], tensor.Float32)
		patches := table.Size(1) - 1
		stored := int(math.Sqrt(float64(patches)))
		grid := table.Narrow(1, 1, patches).Reshape(1, stored, stored, -1).Permute(0, 3, 1, 2).ResizeCubic(image.Pt(side, side))
		a.weights[name] = tensor.Cat(1, table.Narrow(1, 0, 1), grid.Permute(0, 2, 3, 1).Reshape(1, side*side, -1)).Store()
	})
}

func (a *assembly) addDecoder(dir string) error {
	var config, vocabulary, tokenizerConfig settings
	var text json.RawMessage
	err := cmp.Or(
		jsonfile.Read(filepath.Join(dir, "config.json"), &config), jsonfile.Read(filepath.Join(dir, "config.json"), &text),
		jsonfile.Read(filepath.Join(dir, "tokenizer.json"), &vocabulary), jsonfile.Read(filepath.Join(dir, "tokenizer_config.json"), &tokenizerConfig),
	)
	if err != nil {
		return err
	}
	sizes, err := readDecoder(text, "llama")
	if err != nil {
		return fmt.Errorf("%w; the language model must be a Llama", err)
	}
	tokens, err := tokenizer.Load(dir)
	if err != nil {
		return err
	}
	if err := a.take(dir, "", "language_model"); err != nil {
		return err
	}
	id, known := tokens.ID(llava.template.ImageToken)
	if !known {
		id = tokens.Size()
		added, _ := vocabulary["added_tokens"].([]any)
		vocabulary["added_tokens"] = append(added, settings{
			"id": id, "content": llava.template.ImageToken, "special": true,
			"single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
		})
	}
	if id == sizes.Vocabulary {
		config["vocab_size"] = id + 1
		a.addRow("language_model.model.embed_tokens.weight")
		a.addRow("language_model.lm_head.weight")
	}
	delete(tokenizerConfig, "chat_template") // LLaVA's prompt takes its place
	a.files["tokenizer.json"], a.files["tokenizer_config.json"], a.textWidth = vocabulary, tokenizerConfig, sizes.Width
	a.config["text_config"], a.config["image_token_index"], a.config["tie_word_embeddings"] = config, id, sizes.TiedHead
	return nil
}

// addRow gives a table a place for the image token, which is never read and never predicted: a copy of its first row.
func (a *assembly) addRow(name string) {
	if table, ok := a.weights[name]; ok && len(table.Shape) == 2 && table.Shape[0] > 0 {
		table.Data = slices.Concat(table.Data, table.Data[:len(table.Data)/table.Shape[0]])
		table.Shape = []int{table.Shape[0] + 1, table.Shape[1]}
		a.weights[name] = table
	}
}
