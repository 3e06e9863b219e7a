package prompt_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/testkit"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// The ids are LlavaProcessor's with LLaVA-1.5's tokenizer. Note the space token, 29871, on both
// sides of the image.
func TestRealLLaVA(t *testing.T) {
	root := testkit.RealData(t)
	dir := t.TempDir()
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} {
		data, err := os.ReadFile(filepath.Join(root, "tokenizers", "llava."+name))
		testkit.Check(err)
		testkit.Check(os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	tok, err := tokenizer.Load(dir)
	testkit.Check(err)
	builder, err := prompt.NewBuilder(prompt.VicunaV1, tok, 576)
	testkit.Check(err)
	messages := []chat.Message{chat.Ask(1, "What color is the cat?"), chat.Reply("The cat is red.")}
	got, err := builder.Training(messages, []prompt.Grid{{}})
	testkit.Check(err)

	want := prompt.Prompt{
		IDs: slices.Concat(
			[]int{1, 319, 13563, 1546, 263, 12758, 1404, 322, 385, 23116, 21082, 20255},
			[]int{29889, 450, 20255, 4076, 8444, 29892, 13173, 29892, 322, 1248, 568, 6089, 304, 278, 1404, 29915, 29879, 5155, 29889},
			[]int{3148, 1001, 29901, 29871},
			slices.Repeat([]int{32000}, 576),
			[]int{29871, 13, 5618, 2927, 338, 278, 6635, 29973, 319, 1799, 9047, 13566, 29901},
			[]int{450, 6635, 338, 2654, 29889, 2},
		),
		Tiles:      []prompt.Span{{Start: 35, End: 611}},
		Supervised: []prompt.Span{{Start: 624, End: 630}},
	}
	for i := range want.IDs {
		want.Positions = append(want.Positions, [3]int{i, i, i})
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
