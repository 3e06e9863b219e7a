package prompt

import (
	"cmp"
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
	planes  []plane
	answers []Span
}

// render writes a conversation that has passed check.
func (b *Builder) render(messages []chat.Message, images []Grid) *rendering {
	t := &b.template
	r := &rendering{Builder: b, out: b.tokenizer.NewWriter(b.start...), images: images}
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
			r.writeImage(part.Object)
		} else {
			r.out.Text(part.Text)
		}
	}
	r.out.Markup(turn.Close)
}

// imagesFirst returns the whole images of parts, and then the rest with each run of text as one part.
func imagesFirst(parts []chat.Part) []chat.Part {
	var images, rest []chat.Part
	for _, part := range parts {
		switch last := len(rest) - 1; {
		case part.Type == chat.ImagePart && !part.Object:
			images = append(images, part)
		case part.Type == chat.TextPart && last >= 0 && rest[last].Type == chat.TextPart:
			rest[last].Text += " " + part.Text
		default:
			rest = append(rest, part)
		}
	}
	return append(images, rest...)
}

func (r *rendering) writeAnswer(turn Turn, answer string) {
	r.out.Markup(turn.Open)
	start := r.out.Offset() // where an inference prompt ends
	r.out.Markup(turn.TextLead)
	for r.added != "" && strings.Contains(answer, r.added) {
		var before string
		before, answer, _ = strings.Cut(answer, r.added)
		r.out.Text(before)
		r.out.Token(r.AddedToken())
	}
	r.out.Text(answer)
	r.out.Token(r.end)
	r.answers = append(r.answers, Span{start, r.out.Offset()})
	r.out.Markup(turn.Close)
}

func (r *rendering) writeImage(closeUp bool) {
	grid, frame, tokens := r.images[0], r.template.Image, r.tokensPerTile
	r.images = r.images[1:]
	if closeUp {
		frame, tokens = r.template.Object, r.tokensPerObject
	} else if grid.Rows > 0 {
		tiling := r.template.Tiling
		for row := range grid.Rows {
			for col := range grid.Cols {
				r.writeTile(Frame{Open: fmt.Sprintf(tiling.TileFormat, row+1, col+1)}, r.tokensPerTile)
			}
			r.out.Markup(tiling.RowEnd)
		}
		r.out.Markup(tiling.GridEnd)
	}
	r.writeTile(frame, cmp.Or(grid.Tokens, tokens))
	if grid.Across > 0 {
		r.planes = append(r.planes, plane{r.tiles[len(r.tiles)-1], grid.Across})
	}
}

func (r *rendering) writeTile(frame Frame, tokens int) {
	r.out.Markup(frame.Open)
	start := r.out.Offset()
	for range tokens {
		r.out.Token(r.image)
	}
	r.tiles = append(r.tiles, Span{start, r.out.Offset()})
	r.out.Markup(frame.Close)
}
