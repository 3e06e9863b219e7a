package model

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// writeSettings copies the base's config, tokenizer, processor and generation files, and edits those that the merge affects.
func (g *merger) writeSettings(dir string) error {
	entries, err := os.ReadDir(g.dir)
	for _, entry := range entries {
		if err == nil && isSettings(entry) {
			err = copyFile(filepath.Join(g.dir, entry.Name()), filepath.Join(dir, entry.Name()))
		}
	}
	if err != nil {
		return err
	}
	record, err := g.nextRecord()
	err = errors.Join(err, editJSON(filepath.Join(dir, "config.json"), func(config settings) {
		config[recordKey] = record
		g.editConfig(config)
	}))
	if !g.knowsTraining() {
		return err
	}
	return errors.Join(err,
		editJSON(filepath.Join(dir, "preprocessor_config.json"), g.editImageSettings),
		editJSON(filepath.Join(dir, "processor_config.json"), func(processor settings) {
			if nested, ok := processor["image_processor"].(map[string]any); ok {
				g.editImageSettings(nested)
			}
		}))
}

// isSettings leaves out an adapter's config, with which transformers would load that adapter on top.
func isSettings(file fs.DirEntry) bool {
	name := file.Name()
	return !file.IsDir() && slices.Contains([]string{".json", ".jinja", ".model", ".txt"}, filepath.Ext(name)) &&
		!strings.Contains(name, ".index.") && name != "adapter_config.json"
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o666)
}

// editJSON changes a file, if it exists.
func editJSON(path string, edit func(settings)) error {
	var content settings
	if err := jsonfile.Read(path, &content); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || content == nil {
		return err
	}
	edit(content)
	return jsonfile.Write(path, content)
}

func (g *merger) editConfig(config settings) {
	const tied = "tie_word_embeddings"
	text, _ := config["text_config"].(map[string]any)
	vision, _ := config["vision_config"].(map[string]any)
	if g.changesHead() {
		if config[tied] = false; text != nil {
			text[tied] = false
		}
	}
	for _, part := range []settings{config, text, vision} {
		for _, key := range []string{"dtype", "torch_dtype"} {
			if g.converts && part[key] != nil {
				part[key] = g.DType.String()
			}
		}
	}
}

// knowsTraining is false for PEFT's own adapters, which are taken to have had the base's processor and chat template.
func (g *merger) knowsTraining() bool { return g.adapter.Manifest != nil || g.adapter.FromLLaVA }

func (g *merger) editImageSettings(images settings) {
	switch split := g.Preprocessor.Split; {
	case g.family == &llava:
		images["image_processor_type"], images["do_pad"] = "LlavaImageProcessor", true
	case g.family == &smolVLM:
		images["do_image_splitting"] = split
	case g.family == &internVL && !split: // its processor overrides crop_to_patches
		images["min_patches"], images["max_patches"] = 1, 1
	}
}

// notes tell what the saved settings cannot.
func (g *merger) notes() (notes []string) {
	if !g.knowsTraining() {
		return nil
	}
	const oneTile = "The adapter saw each image as one tile, which this processor has no setting for"
	switch p := g.Preprocessor; {
	case g.family == &qwen && !p.Split:
		notes = append(notes, fmt.Sprintf("%s. Give transformers images stretched to %dx%d.", oneTile, p.Size, p.Size))
	case g.family == &llavaNeXT && !p.Split:
		notes = append(notes, oneTile+"; transformers will add more tiles.")
	}
	t := g.template
	if t.Name != prompt.VicunaV1.Name { // the others are their models' chat templates
		return notes
	}
	how := "In transformers, use the prompt that the adapter was trained on in place of a chat template"
	text := t.DefaultSystem + " USER: <image>\nQUESTION ASSISTANT:"
	if t.StartToken != prompt.VicunaV1.StartToken { // which the tokenizer may not add
		how, text = how+", with add_special_tokens=False", t.StartToken+text
	}
	return append(notes, fmt.Sprintf("%s:\n  %q", how, text))
}
