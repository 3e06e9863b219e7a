package model

import (
	"slices"

	"github.com/fovea-vlm/fovea/internal/adapter"
)

// beforeRegrouping is LLaVA's naming before transformers 4.52, given its tower's path.
func beforeRegrouping(tower string) adapter.Naming {
	return adapter.Naming{
		{"lm_head", "language_model.lm_head"},
		{"model.language_model.", "language_model.model."},
		{"model.multi_modal_projector.", "multi_modal_projector."},
		{"model.vision_tower.", tower},
	}
}

var llavaNamings = []adapter.Naming{
	{{"model.vision_tower.", "model.vision_tower.vision_model."}}, // from transformers 4.52
	beforeRegrouping("vision_tower.vision_model."),
	beforeRegrouping("vision_tower."),
	{ // LLaVA's own code
		{"model.language_model.", "model."},
		{"model.multi_modal_projector.linear_1", "model.mm_projector.0"},
		{"model.multi_modal_projector.linear_2", "model.mm_projector.2"},
		{"model.vision_tower.", "model.vision_tower.vision_tower.vision_model."},
	},
}

// olderNamings are those that a family's renames undo. The patterns in an adapter's config may be written for any of them.
var olderNamings = map[*family][]adapter.Naming{
	&llava:     llavaNamings,
	&llavaNeXT: llavaNamings,
	&internVL:  {beforeRegrouping("vision_tower.")},
	&qwen:      {{{"model.language_model.", "model."}, {"model.visual.", "visual."}}},
}

// namingsOf returns the namings that spell all the given tensors as they are, newest first.
// If the current one is not among them it comes last, since PEFT reads every config in it.
func (f *family) namingsOf(names ...string) []adapter.Naming {
	namings := slices.DeleteFunc(slices.Concat([]adapter.Naming{nil}, olderNamings[f]), func(n adapter.Naming) bool {
		return slices.ContainsFunc(names, func(name string) bool { return n.Spell(f.rename(name)) != name })
	})
	if len(namings) == 0 || namings[0] != nil {
		namings = append(namings, nil)
	}
	return namings
}
