package prompt_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/testkit"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

const tokensPerTile = 4

var templates = map[string]prompt.Template{"llava": prompt.VicunaV1, "smolvlm": prompt.SmolVLM}

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

func load(t testing.TB, family string) (*prompt.Builder, *tokenizer.Tokenizer) {
	t.Helper()
	tok, err := tokenizer.Load(filepath.Join("..", "..", "testdata", "models", family))
	testkit.Check(err)
	builder, err := prompt.NewBuilder(templates[family], tok, tokensPerTile)
	testkit.Check(err)
	return builder, tok
}

// TestMatchesTheProcessors holds the ids to what scripts/fixtures/prompt.py recorded.
func TestMatchesTheProcessors(t *testing.T) {
	var recorded map[string][]struct {
		Name                string
		Messages            []chat.Message
		Images              []prompt.Grid
		Inference, Training []int
	}
	data, err := os.ReadFile("testdata/processors.json")
	testkit.Check(err)
	testkit.Check(json.Unmarshal(data, &recorded))
	for family := range templates {
		builder, _ := load(t, family)
		if len(recorded[family]) == 0 {
			t.Errorf("nothing recorded for %s", family)
		}
		for _, want := range recorded[family] {
			t.Run(family+"/"+want.Name, func(t *testing.T) {
				training, err := builder.Training(want.Messages, want.Images)
				testkit.Check(err)
				if diff := cmp.Diff(want.Training, training.IDs); diff != "" {
					t.Errorf("training (-want +got):\n%s", diff)
				}
				inference, err := builder.Inference(want.Messages[:len(want.Messages)-1], want.Images)
				testkit.Check(err)
				if diff := cmp.Diff(want.Inference, inference.IDs); diff != "" {
					t.Errorf("inference (-want +got):\n%s", diff)
				}
			})
		}
	}
}

// awkwardText starts and ends with what merges across a boundary, and spells control tokens.
var awkwardText = rapid.Custom(func(t *rapid.T) string {
	fragments := rapid.SampledFrom([]string{
		" ", "  ", "\n", "\r\n", "7", ":", ".", "'s", "the", "cat", "猫", "🐈",
		"<image>", "<s>", "</s>", "<end_of_utterance>", "<row_1_col_1>", " ASSISTANT:", "\nAssistant:",
	})
	return strings.Join(rapid.SliceOfN(fragments, 0, 6).Draw(t, "fragments"), "")
})

// drawConversation returns questions and answers, perhaps after a system message and before a last
// question.
func drawConversation(t *rapid.T, template prompt.Template) (messages []chat.Message, images []prompt.Grid) {
	grids := []prompt.Grid{{}}
	if template.Tiling != nil {
		grids = append(grids, prompt.Grid{Rows: 1, Cols: 2}, prompt.Grid{Rows: 4, Cols: 3})
	}
	if rapid.Bool().Draw(t, "has system") {
		messages = append(messages, say(chat.System, awkwardText.Draw(t, "system")))
	}
	answers := awkwardText.Filter(func(text string) bool { return strings.TrimSpace(text) != "" })
	for range rapid.IntRange(1, 3).Draw(t, "rounds") {
		shown := rapid.SliceOfN(rapid.SampledFrom(grids), 0, 2).Draw(t, "images")
		question := chat.Ask(len(shown), awkwardText.Draw(t, "question"))
		question.Content = rapid.Permutation(question.Content).Draw(t, "parts")
		messages = append(messages, question, chat.Reply(answers.Draw(t, "answer")))
		images = append(images, shown...)
	}
	if rapid.Bool().Draw(t, "ends unanswered") {
		messages = append(messages, chat.Ask(0, "And then?"))
	}
	return messages, images
}

func say(role chat.Role, text string) chat.Message {
	return chat.Message{Role: role, Content: []chat.Part{{Type: chat.TextPart, Text: text}}}
}

func TestEachAnswerFollowsItsInferencePrompt(t *testing.T) {
	for family, template := range templates {
		builder, tok := load(t, family)
		rapid.Check(t, func(t *rapid.T) {
			messages, images := drawConversation(t, template)
			training, err := builder.Training(messages, images)
			testkit.Check(err)
			spans, end := training.Supervised, 0
			for i, message := range messages {
				if message.Role != chat.Assistant {
					continue
				}
				inference, err := builder.Inference(messages[:i], images[:chat.CountImages(messages[:i])])
				testkit.Check(err)
				if !slices.Equal(inference.IDs, training.IDs[:spans[0].Start]) || len(inference.Supervised) > 0 {
					t.Fatalf("%s: inference %v does not lead to answer %v of %v", family, inference, spans[0], training.IDs)
				}
				answer := training.IDs[spans[0].Start:spans[0].End]
				if slices.IndexFunc(answer, tok.IsControl) != len(answer)-1 || answer[len(answer)-1] != builder.EndOfTurn() {
					t.Fatalf("%s: answer %v must have one control token, its end", family, answer)
				}
				// The end token in front keeps the decoder from stripping the leading space.
				got := tok.Decode(slices.Concat([]int{builder.EndOfTurn()}, answer))
				if want := template.EndToken + " " + message.Text() + template.EndToken; got != want {
					t.Fatalf("%s: supervised %q, want %q", family, got, want)
				}
				spans, end = spans[1:], spans[0].End
			}
			if len(spans) > 0 || end != len(training.IDs) {
				t.Fatalf("%s: %d ids with answers %v", family, len(training.IDs), training.Supervised)
			}
		})
	}
}

func TestTilesAreExactlyTheImageTokens(t *testing.T) {
	for family, template := range templates {
		builder, _ := load(t, family)
		rapid.Check(t, func(t *rapid.T) {
			messages, images := drawConversation(t, template)
			got, err := builder.Training(messages, images)
			testkit.Check(err)
			var want []prompt.Span
			for i := 0; i < len(got.IDs); i++ {
				if got.IDs[i] == builder.ImageToken() {
					want = append(want, prompt.Span{Start: i, End: i + tokensPerTile})
					i += tokensPerTile - 1
				}
			}
			tiles := 0
			for _, grid := range images {
				tiles += grid.Rows*grid.Cols + 1
			}
			if !slices.Equal(got.Tiles, want) || len(want) != tiles {
				t.Fatalf("%s: got tiles %v, want %d at %v", family, got.Tiles, tiles, want)
			}
		})
	}
}

func BenchmarkTraining(b *testing.B) {
	messages := []chat.Message{chat.Ask(1, "What color is the cat on the left?"), chat.Reply("The cat is red.")}
	for family := range templates {
		builder, _ := load(b, family)
		b.Run(family, func(b *testing.B) {
			for b.Loop() {
				_, err := builder.Training(messages, []prompt.Grid{{}})
				testkit.Check(err)
			}
		})
	}
}
