package source

import (
	"testing"

	"github.com/fovea-vlm/fovea/internal/geom"
)

func TestChainOfSpot(t *testing.T) {
	conversations := `[{"id": "text", "conversations": []},
		{"id": "VG_100K/7", "image": "wide.png", "conversations": [{"from": "human", "value": "<image>\nWho?"}, {"from": "gpt", "value": "A cat."},
			{"from": "human", "value": "Where?"}, {"from": "gpt", "value": "There."}]},
		` + llavaWith(`"tall.png"`, `Why?\n<image>`, "So.") + `, ` + llavaWith(`"tall.png"`, `<image>How?`, "Thus.") + `]`
	t.Chdir(scatter(t, map[string]string{
		"wide.png": greyPhoto(100, 50), "tall.png": greyPhoto(50, 100), spotConversations: conversations, "apart/labels.json": "{}",
		"labels.json": `{"000001_VG_100K_7_q1": {"params": [30, 70, 40]}, "000001_VG_100K_7_q0": {"params": [5, 10, 20]},
			"000002_3_q0": {"params": [60, 10, 20]}, "000002_3_q1": {"params": [0, 0, 9]}, "000002_4_q0": {"params": [0, 0, 9]},
			"000003_3_q0": {"params": [10, 60, 20]}, "000004_3_q0": {"params": [0, 0, 9]}, "000001_3_q0": {}, "photo": {"params": [0, 0, 9]}}`,
	}))
	expectGathered(t, Spec{Format: "cos", Path: "labels.json"}, []Image{
		{ImageFile: ImageFile{Name: "wide.png"}, Width: 100, Height: 50, Queries: []Query{
			{Text: "Who?", Answer: "A cat.", Region: new(geom.Sized(10, 5, 20, 20))},
			{Text: "Where?", Answer: "There.", Region: new(geom.Sized(70, 30, 30, 20))},
		}},
		{ImageFile: ImageFile{Name: "tall.png"}, Width: 50, Height: 100, Queries: []Query{{Text: "Why?", Answer: "So.", Region: new(geom.Sized(10, 60, 20, 20))}}},
	}, "id 000001_3_q0: bad box", "id photo: malformed record", "id 000002_4_q0: malformed record", "id 000002_3_q1: malformed record",
		"id 000004_3_q0: malformed record", "id 000003_3_q0: bad box")

	expectUnusable(t, Spec{Format: "cos", Path: "apart/labels.json"}, "with=FILE")
	expectGathered(t, Spec{Format: "cos", Path: "apart/labels.json", With: spotConversations}, nil)
}
