package picture

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const (
	flatFile   = "preprocessor_config.json"
	nestedFile = "processor_config.json"
)

func checkpoint(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestLoad(t *testing.T) {
	llava := func(size int) Preprocessor {
		return Preprocessor{
			Size: size, Pad: true, PadColor: [3]uint8{122, 116, 104}, Filter: Bicubic, Rescale: 1.0 / 255,
			Mean: [3]float64{0.48145466, 0.4578275, 0.40821073}, Std: [3]float64{0.26862954, 0.26130258, 0.27577711},
		}
	}
	smolVLM := func(size, longestEdge int) Preprocessor {
		return Preprocessor{
			Size: size, Split: true, LongestEdge: longestEdge, Filter: Lanczos, Rescale: 1.0 / 255,
			Mean: [3]float64{0.5, 0.5, 0.5}, Std: [3]float64{0.5, 0.5, 0.5},
		}
	}
	for name, test := range map[string]struct {
		load  func(string) (Preprocessor, error)
		files map[string]string
		want  Preprocessor
	}{
		"LLaVA's defaults":   {LoadLLaVA, map[string]string{flatFile: `{}`}, llava(224)},
		"SmolVLM's defaults": {LoadSmolVLM, map[string]string{flatFile: `{"size": null, "image_std": null}`}, smolVLM(364, 1456)},
		"LLaVA-1.5": {LoadLLaVA, map[string]string{
			flatFile: `{"image_processor_type": "CLIPImageProcessor", "size": {"shortest_edge": 336},
				"crop_size": {"height": 336, "width": 336}, "resample": 3, "do_pad": false}`,
			nestedFile: `{"patch_size": 14}`,
		}, llava(336)},
		"bare numbers": {LoadLLaVA, map[string]string{flatFile: `{"size": 336, "crop_size": 336}`}, llava(336)},
		"no crop":      {LoadLLaVA, map[string]string{flatFile: `{"size": 96, "do_center_crop": false}`}, llava(96)},
		"nested settings win": {LoadSmolVLM, map[string]string{
			flatFile: `{"max_image_size": {"longest_edge": 100}}`,
			nestedFile: `{"image_processor": {"image_processor_type": "SmolVLMImageProcessorFast", "image_mean": 0.5,
				"size": {"longest_edge": 2048}, "max_image_size": {"longest_edge": 512}}}`,
		}, smolVLM(512, 2048)},
	} {
		if got, err := test.load(checkpoint(t, test.files)); err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, test.want)
		}
	}
}

func TestLoadNamesWhatItRefuses(t *testing.T) {
	for _, test := range []struct {
		load           func(string) (Preprocessor, error)
		settings, want string
	}{
		{LoadLLaVA, `{"image_processor_type": "LlavaNextImageProcessor"}`, "LlavaNextImageProcessor"},
		{LoadLLaVA, `{"resample": 0}`, "resample = 0"},
		{LoadLLaVA, `{"do_resize": false}`, "do_resize = false"},
		{LoadLLaVA, `{"size": {"shortest_edge": 256}}`, "crop_size = "},
		{LoadLLaVA, `{"size": {"height": 224, "width": 112}}`, `size = {"height":224,"width":112}`},
		{LoadLLaVA, `{"image_std": [1, 0, 1]}`, "image_std"},
		{LoadLLaVA, `{"image_mean": [1, 0]}`, "image_mean"},
		{LoadSmolVLM, `{"size": {"height": 64, "width": 64}}`, "size = "},
		{LoadSmolVLM, `{"max_image_size": {"longest_edge": 0}}`, "max_image_size = "},
		{LoadSmolVLM, `{"do_image_splitting": "yes"}`, "do_image_splitting"},
		{LoadSmolVLM, `{"size": `, "end of JSON"},
	} {
		_, err := test.load(checkpoint(t, map[string]string{flatFile: test.settings}))
		if err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), flatFile) {
			t.Errorf("%s gives %v, want the file's name and %q", test.settings, err, test.want)
		}
	}
	if _, err := LoadSmolVLM(t.TempDir()); err == nil || !strings.Contains(err.Error(), flatFile) {
		t.Errorf("an empty folder gives %v", err)
	}
}
