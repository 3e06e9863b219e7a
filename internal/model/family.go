package model

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// A family says how one kind of checkpoint maps onto the shared encoder and decoder.
type family struct {
	name      string
	modelType string // in config.json
	template  prompt.Template

	// The paths of the three parts in current transformers, which PEFT adapters also use.
	tower, projector, decoder string
	// renames turn older prefixes of tensor names into those paths. All that match apply, in order.
	renames [][2]string

	preprocessor func(dir string) (picture.Preprocessor, error)
	// bind reads config.json and sets the model's three parts.
	bind func(m *Model, config []byte) error
}

var families = []*family{&llava, &llavaNeXT, &qwen, &internVL, &smolVLM}

func familyOf(modelType string) (*family, error) {
	var known []string
	for _, f := range families {
		if f.modelType == modelType {
			return f, nil
		}
		types := strconv.Quote(f.modelType)
		if f == &internVL {
			types += " or " + strconv.Quote(originalInternVL)
		}
		known = append(known, fmt.Sprintf("%s (%s)", f.name, types))
	}
	return nil, fmt.Errorf("model_type %q is not supported; Fovea runs %s", modelType, strings.Join(known, ", "))
}

func (f *family) rename(name string) string {
	for _, rule := range f.renames {
		if rest, ok := strings.CutPrefix(name, rule[0]); ok {
			name = rule[1] + rest
		}
	}
	return name
}
