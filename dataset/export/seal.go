package export

import (
	"bytes"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// objectMarker is what SEAL's loader replaces with an instance's name, close-up and location.
const objectMarker = "<object>"

// mostTargets is the number of close-ups that SEAL's batches have room for in each row.
const mostTargets = 3

type instance struct {
	Name string     `json:"name"`
	Box  [4]float64 `json:"bbox"` // x, y, width and height, in pixels
}

func toSEAL(r *row) Reason {
	if r.spells(objectMarker) {
		return MarkerInText
	}
	// The loader counts markers anew in each turn, and cuts them all from the one image that it shows.
	shown := r.Messages[0].Content
	if len(shown) == 0 || shown[0].Type != chat.ImagePart || shown[0].Box != nil || slices.ContainsFunc(r.Images, r.isOtherImage) {
		return ""
	}
	var findings []protocol.Finding
	r.Messages[0], findings = protocol.MarkFindings(r.Messages[0], objectMarker)
	if len(findings) > mostTargets {
		return ManyCloseUps
	}
	if len(findings) > 0 || r.Kind == dataset.Evidence {
		r.record.Search, r.record.Targets = true, []instance{}
	}
	for _, f := range findings {
		r.record.Targets = append(r.record.Targets, instance{f.Name, [4]float64{f.Box.X0, f.Box.Y0, f.Box.Width(), f.Box.Height()}})
		if f.Mask != nil {
			r.change(CloseUpsBright)
		}
	}
	return ""
}

func (r *row) isOtherImage(image dataset.Image) bool {
	return image.Path != r.Images[0].Path || !bytes.Equal(image.Bytes, r.Images[0].Bytes)
}
