package prompt

import (
	"fmt"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/tokenizer"
)

// rendering is one conversation on its way to token ids.
type rendering struct {
	*Builder
	out     *tokenizer.Writer
	images  []Grid // those still to come
	tiles   []Span
	answers []Span
}

// render writes a conversation that has passed check.
func (b *Builder) render(messages []chat.Message, images []Grid) *rendering {
	t := &b.template
	r := &rendering{Builder: b, out: b.tokenizer.NewWriter(b.start), images: images}
	if messages[0].Role != chat.System && t.DefaultSystem != "" {
		r.writeTurn(t.System, []chat.Part{{Type: chat.TextPart, Text: t.DefaultSystem}})
	}
	for _, message := range messages {
		switch message.Role {
		case chat.System:
			r.writeTurn(t.System, message.Content)
		case chat.User:
			r.writeTurn(t.User, message.Content)
		case chat.Assistant:
			r.writeAnswer(t.Assistant, message.Text())
		}
	}
	return r
}

func (r *rendering) writeTurn(turn Turn, parts []chat.Part) {
	if r.template.ImagesFirst {
		parts = imagesFirst(parts)
	}
	r.out.Markup(turn.Open)
	if len(parts) > 0 && parts[0].Type == chat.ImagePart {
		r.out.Markup(turn.ImageLead)
	} else {
		r.out.Markup(turn.TextLead)
	}
	for _, part := range parts {
		if part.Type == chat.ImagePart {
			r.writeImage()
		} else {
			r.out.Text(part.Text)
		}
	}
	r.out.Markup(turn.Close)
}

// imagesFirst returns the images of parts, and then their text as one part.
func imagesFirst(parts []chat.Part) []chat.Part {
	var texts []string
	for _, part := range parts {
		if part.Type == chat.TextPart {
			texts = append(texts, part.Text)
		}
	}
	return chat.Ask(len(parts)-len(texts), strings.Join(texts, " ")).Content
}

func (r *rendering) writeAnswer(turn Turn, answer string) {
	r.out.Markup(turn.Open)
	start := r.out.Offset() // where an inference prompt ends
	r.out.Markup(turn.TextLead)
	r.out.Text(answer)
	r.out.Token(r.end)
	r.answers = append(r.answers, Span{start, r.out.Offset()})
	r.out.Markup(turn.Close)
}

func (r *rendering) writeImage() {
	grid := r.images[0]
	r.images = r.images[1:]
	if grid != (Grid{}) {
		tiling := r.template.Tiling
		for row := range grid.Rows {
			for col := range grid.Cols {
				r.writeTile(Frame{Open: fmt.Sprintf(tiling.TileFormat, row+1, col+1)})
			}
			r.out.Markup(tiling.RowEnd)
		}
		r.out.Markup(tiling.GridEnd)
	}
	r.writeTile(r.template.Image)
}

func (r *rendering) writeTile(frame Frame) {
	r.out.Markup(frame.Open)
	start := r.out.Offset()
	for range r.tokensPerTile {
		r.out.Token(r.image)
	}
	r.tiles = append(r.tiles, Span{start, r.out.Offset()})
	r.out.Markup(frame.Close)
}
