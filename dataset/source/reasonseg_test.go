package source

import (
	"encoding/json"
	"fmt"
	"image"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestReasonSegPaintsAsOpenCVDoes(t *testing.T) {
	for line := range strings.Lines(string(testkit.Must(os.ReadFile("testdata/reasonseg.jsonl")))) {
		var record reasonSegRecord
		var want struct {
			Height, Width  int
			Target, Ignore string
		}
		testkit.Check(json.Unmarshal([]byte(line), &want))
		testkit.Check(unmarshal([]byte(line), &record))
		target, ignored, err := record.paint(want.Height, want.Width)
		if err != nil || target.Counts != want.Target || mask.Union(ignored).Counts != want.Ignore {
			t.Errorf("%s: got %v, %v, %v", line, target, ignored, err)
		}
	}
}

func reasonSegFile(text, sentence, shapes string) string {
	return fmt.Sprintf(`{"text": %s, "is_sentence": %s, "shapes": [%s]}`, text, sentence, shapes)
}

func TestReasonSegRecords(t *testing.T) {
	root := layout{
		"train/a.json": reasonSegFile("[\"Who\x92s there?\", \" \", \"Who? \"]", "true", `{"label": "Flag", "points": null},
			{"label": "target", "points": [[0.9, 0], [2, 0], [2, "1"], [0, 1]]}, {"label": "Ignore_1", "points": [[2, 0], [2, 1]]}`),
		"train/a.png": asPNG(image.NewGray(image.Rect(0, 0, 3, 2))),
		"val/b.JSON":  "\ufeff" + reasonSegFile(`"a cat"`, "0.0", ""), "far/val/b.png": photo100x50, "explanatory/train.json": "[]",
	}.write(t)
	images := readSound(t, Spec{Format: "reasonseg", Path: root, Images: root + "/far"})
	wantListing(t, root, images, "train/a.png target{0 0 2 2}", "far/val/b.png")
	wantPixels(t, images[0].Instances[0].Outline, 1, 1, 0, 1, 1, 0)
	wantPixels(t, images[0].Ignore, 0, 0, 1, 0, 0, 1)
	want := []Query{{Kind: Reasons, Text: "Who’s there?", Targets: []int{0}}, {Kind: Reasons, Text: "Who?", Targets: []int{0}}, {Kind: Refers, Text: "a cat"}}
	if diff := cmp.Diff(want, append(images[0].Queries, images[1].Queries...), cmpopts.IgnoreTypes(Origin{})); diff != "" {
		t.Error(diff)
	}
	wantOneProblem(t, Spec{Format: "reasonseg", Path: root + "/val/b.JSON"}, 0, string(MissingImage))
	wantRefusal(t, Spec{Format: "reasonseg", Path: root, With: "train.json"}, "explanations")
}

func TestBadReasonSegRecords(t *testing.T) {
	shapes := func(shapes string) string { return reasonSegFile(`"a"`, "true", shapes) }
	for text, want := range map[string]string{
		reasonSegFile("[]", "true", ""):                                                   "needs a text",
		reasonSegFile(`"a"`, "2", ""):                                                     "is_sentence",
		`{"text": "a", "is_sentence": true}`:                                              "shapes",
		shapes(`{"points": [[1, 2, 3], [4]]}`):                                            "shapes[0]: points",
		shapes(`{"points": [[1, null]]}`):                                                 "pairs of numbers",
		shapes(`{"points": [[1, 1e9]]}`):                                                  "none beyond",
		shapes(`{"points": [` + strings.Repeat("[0, 0], [99, 0], ", 30_000) + `[0, 0]]}`): "too intricate",
		shapes(strings.Repeat("{}, ", maxReasonSegShapes) + "{}"):                         "the limit is 1000",
		shapes("")[:20]: "unexpected EOF",
	} {
		wantOneProblem(t, Spec{Format: "reasonseg", Path: layout{"a.json": text, "a.png": photo100x50}.write(t)}, 0, "a.json", want)
	}
}

func TestRealReasonSeg(t *testing.T) {
	images := readSound(t, Spec{Format: "reasonseg", Path: testkit.RealData(t, "sources", "reasonseg", "val")})
	checkAreas(t, images)
	if queries := images[0].Queries; len(queries) != 1 || queries[0].Kind != Refers || len(queries[0].Targets) != 1 {
		t.Errorf("got %v", queries)
	}
}
