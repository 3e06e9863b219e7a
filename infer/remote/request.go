package remote

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/draw"
	"image/jpeg"
	"image/png"
	"math"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// The parameters that some models refuse.
const (
	maxTokens   = "max_tokens"
	temperature = "temperature"
	seed        = "seed"
)

// maxLosslessPixels is the largest image sent as PNG. Larger ones would pass services' size limits, and go as JPEG.
const maxLosslessPixels = 1 << 20

type message struct {
	Role    chat.Role `json:"role"`
	Content any       `json:"content"` // a string, which every server takes, or parts if there are images
}

type part struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
}

func check(request infer.Request) error {
	switch shown := chat.CountImages(request.Messages); {
	case request.Opening != nil:
		return errors.New("a model behind an API cannot weigh an answer's opening")
	case request.Adapter != "" && request.Adapter != infer.Base:
		return fmt.Errorf("a model behind an API has no adapter %q", request.Adapter)
	case shown != len(request.Images):
		return fmt.Errorf("the conversation has %d image parts for %d images", shown, len(request.Images))
	}
	return request.Check()
}

// parameters returns the request's settings, less those that the model has refused.
func (c *Client) parameters(request infer.Request) map[string]any {
	limit := cmp.Or(request.MaxTokens, infer.DefaultMaxTokens)
	fields := map[string]any{
		maxTokens:   limit,
		temperature: request.Temperature,
		seed:        request.Seed & math.MaxInt32, // what every server's integer holds
	}
	for name := range c.refused.Range {
		delete(fields, name.(string))
	}
	// The newer name comes second, because Ollama ignores it without a word.
	if _, taken := fields[maxTokens]; !taken {
		fields["max_completion_tokens"] = limit
	}
	return fields
}

func messagesOf(request infer.Request) ([]message, error) {
	urls := make([]string, len(request.Images))
	for i, shown := range chat.ImageParts(request.Messages) {
		var err error
		if urls[i], err = dataURL(request.Images[i], shown); err != nil {
			return nil, fmt.Errorf("image %d: %w", i+1, err)
		}
	}
	messages := make([]message, len(request.Messages))
	for i, turn := range request.Messages {
		messages[i] = message{turn.Role, turn.Text()}
		if shown := chat.CountImages([]chat.Message{turn}); shown > 0 {
			messages[i].Content, urls = partsOf(turn, urls), urls[shown:]
		}
	}
	return messages, nil
}

// partsOf joins neighbouring texts, between which servers would put a newline.
func partsOf(turn chat.Message, urls []string) []part {
	var parts []part
	for _, p := range turn.Content {
		switch last := len(parts) - 1; {
		case p.Type == chat.ImagePart:
			shown := part{Type: "image_url"}
			shown.ImageURL.URL, urls = urls[0], urls[1:]
			parts = append(parts, shown)
		case last >= 0 && parts[last].Type == "text":
			parts[last].Text += p.Text
		case p.Text != "":
			parts = append(parts, part{Type: "text", Text: p.Text})
		}
	}
	return parts
}

// dataURL encodes what a part shows of an image, on white as a local model would see it.
func dataURL(img image.Image, shown chat.Part) (string, error) {
	size := img.Bounds().Size()
	if box := shown.Box; box != nil && box.Gap(geom.Of(image.Rectangle{Max: size})) != 0 {
		return "", fmt.Errorf("the crop %v lies outside its %dx%d pixels", *box, size.X, size.Y)
	}
	if m := shown.Mask; m != nil && (image.Pt(m.Width, m.Height) != size || m.Check() != nil) {
		return "", fmt.Errorf("the mask is not one of its %dx%d pixels", size.X, size.Y)
	}
	view := picture.Cut(img, shown.Box, shown.Mask)
	opaque := image.NewRGBA(view.Bounds())
	draw.Draw(opaque, opaque.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(opaque, opaque.Rect, view, opaque.Rect.Min, draw.Over)

	var file bytes.Buffer
	if opaque.Rect.Dx()*opaque.Rect.Dy() > maxLosslessPixels {
		err := jpeg.Encode(&file, opaque, &jpeg.Options{Quality: 95})
		return "data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(file.Bytes()), err
	}
	err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, opaque)
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(file.Bytes()), err
}
