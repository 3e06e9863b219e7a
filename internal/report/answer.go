package report

import (
	"fmt"
	"html/template"
	"image"
	"io"
	"strings"

	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/geom"
)

// photoName is the id under which a page about one image stores it.
const photoName = "photo"

// Write writes the page for an answer to a question about an image. Its details are a [fast.Result] or a [cofft.Result].
func Write(w io.Writer, img image.Image, question string, details any) error {
	switch result := reasoningOf(details).(type) {
	case fast.Result:
		return WriteFAST(w, img, question, result)
	case cofft.Result:
		return WriteCoFFT(w, img, question, result)
	}
	return noEvidence(details)
}

// Sketch draws the details of an answer as a fragment of the [Playground]. Details with no stop reason
// are of an answer in the making, and get the evidence alone. It has none of the image's pixels, which the page holds.
func Sketch(img image.Image, details any) (string, error) {
	if err := checkImage(img); err != nil {
		return "", err
	}
	photo := &figure{Photo: photoName, View: geom.Of(boundsOf(img)), window: boundsOf(img)}
	switch result := reasoningOf(details).(type) {
	case fast.Result:
		return sketch(fastLayout(), newFASTStory(photo.frame, photo.View, result))
	case cofft.Result:
		story := newCoFFTStory(photo, result)
		story.markCrops()
		return sketch(cofftLayout(), story)
	}
	return "", noEvidence(details)
}

func sketch(layout *template.Template, story any) (string, error) {
	var fragment strings.Builder
	if err := layout.ExecuteTemplate(&fragment, "sketch", story); err != nil {
		return "", fmt.Errorf("drawing the evidence: %w", err)
	}
	return fragment.String(), nil
}

// reasoningOf returns CoFFT's result where it was FAST's System 2, and otherwise the details themselves.
func reasoningOf(details any) any {
	if result, ok := details.(fast.Result); ok && result.CoFFT != nil {
		return *result.CoFFT
	}
	return details
}

func noEvidence(details any) error {
	return fmt.Errorf("only FAST and CoFFT have evidence to draw, and this answer's details are %T", details)
}
