package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/chat"
)

// sharegptRecord holds the layouts of LLaMA-Factory, ms-swift and Hugging Face datasets. The first that is filled in counts.
type sharegptRecord struct {
	Messages      []sharegptTurn `json:"messages"`
	Conversations []sharegptTurn `json:"conversations"`
	Conversation  []sharegptTurn `json:"conversation"`
	Texts         []sharegptTurn `json:"texts"`
	Question      label          `json:"question"`
	Answer        id             `json:"answer"` // it may be a number

	ID     id                    `json:"id"`
	System label                 `json:"system"`
	Image  oneOrMore[shownImage] `json:"image"`
	Images oneOrMore[shownImage] `json:"images"`
	Video  oneOrMore[skipped]    `json:"video"`
	Videos oneOrMore[skipped]    `json:"videos"`
	Audios oneOrMore[skipped]    `json:"audios"`
}

// sharegptTurn is one speaker's turn, or a question with its answer.
type sharegptTurn struct {
	From      string                  `json:"from"`
	Role      string                  `json:"role"`
	Value     oneOrMore[sharegptPart] `json:"value"`
	Content   oneOrMore[sharegptPart] `json:"content"`
	ToolCalls oneOrMore[skipped]      `json:"tool_calls"`

	Human     string `json:"human"`
	User      string `json:"user"`
	Assistant string `json:"assistant"`
}

// sharegptPart is a typed part, or a string.
type sharegptPart struct {
	Type     string     `json:"type"`
	Text     string     `json:"text"`
	Image    shownImage `json:"image"`
	ImageURL shownImage `json:"image_url"`
	URL      shownImage `json:"url"`
	Path     shownImage `json:"path"`
	Crop     numbers    `json:"box"` // only Fovea's own rows have it
	untyped  bool
}

func (p *sharegptPart) UnmarshalJSON(data []byte) error {
	if p.untyped = jsontext.Value(data).Kind() == '"'; p.untyped {
		p.Type = "text"
		return unmarshal(data, &p.Text)
	}
	type fields sharegptPart
	return unmarshal(data, (*fields)(p))
}

// UnmarshalJSON reads a name, base64, {bytes, path} or {url}.
func (i *shownImage) UnmarshalJSON(data []byte) (err error) {
	var image struct {
		Bytes []byte `json:"bytes"`
		Path  string `json:"path"`
		URL   string `json:"url"`
	}
	if jsontext.Value(data).Kind() == '"' {
		err = unmarshal(data, &image.Path)
	} else {
		err = unmarshal(data, &image)
	}
	i.name, i.content = strings.TrimPrefix(cmp.Or(image.Path, image.URL), "file://"), image.Bytes
	if encoded, ok := base64Image(i.name); ok && err == nil {
		i.name = ""
		i.content, err = decodeBase64(encoded)
	}
	return err
}

// appendShown appends the images that are not null.
func appendShown(list []shownImage, images ...shownImage) []shownImage {
	return append(list, slices.DeleteFunc(images, func(i shownImage) bool { return i.name == "" && len(i.content) == 0 })...)
}

// readShareGPT reads conversations from a JSON array or from JSON Lines.
func readShareGPT(in *input, visit func(Conversation) error) error {
	return in.records(in.Path, in.parsing(parseShareGPT, visit))
}

func parseShareGPT(origin Origin, data []byte) (Conversation, *Problem) {
	var record sharegptRecord
	if problem := origin.decode(data, &record); problem != nil {
		return Conversation{}, problem
	}
	d := newDraft(origin, record.ID)
	if len(record.Video)+len(record.Videos)+len(record.Audios) > 0 {
		return Conversation{}, d.Reject(Malformed, "it has video or audio, and only images can be read")
	}
	turns := record.turns()
	for i, turn := range turns {
		if problem := turn.addTo(d, i+1); problem != nil {
			return Conversation{}, problem
		}
	}
	if d.images == nil { // no part names its own
		d.images = appendShown(nil, append(record.Image, record.Images...)...)
	}
	// Markers count in typed parts only where nothing else gives the images a place.
	if len(d.images) > 0 && !slices.ContainsFunc(d.turns, func(turn draftTurn) bool { return slices.ContainsFunc(turn.parts, isImage) }) {
		for i := range d.turns {
			d.turns[i].literal = false
		}
	}
	d.markersOptional = true
	c, problem := d.finish()
	if system := string(record.System); problem == nil && strings.TrimSpace(system) != "" && c.Messages[0].Role != chat.System {
		c.Messages = slices.Insert(c.Messages, 0, chat.Message{Role: chat.System, Content: []chat.Part{{Type: chat.TextPart, Text: system}}})
	}
	return c, problem
}

func (r *sharegptRecord) turns() []sharegptTurn {
	for _, turns := range [][]sharegptTurn{r.Messages, r.Conversations, r.Conversation, r.Texts} {
		if len(turns) > 0 {
			return turns
		}
	}
	if r.Question == "" {
		return nil
	}
	return []sharegptTurn{{User: string(r.Question), Assistant: string(r.Answer)}}
}

func (t sharegptTurn) addTo(d *draft, number int) *Problem {
	turn := draftTurn{speaker: cmp.Or(t.From, t.Role)}
	if question := cmp.Or(t.User, t.Human); turn.speaker == "" && question+t.Assistant != "" {
		d.say("user", question)
		d.say("assistant", t.Assistant)
		return nil
	}
	if len(t.ToolCalls) > 0 {
		return d.Reject(BadTurns, "turn %d calls a tool", number)
	}
	for _, part := range append(t.Value, t.Content...) {
		turn.literal = !part.untyped
		switch kind := strings.ToLower(part.Type); {
		case len(part.Crop) > 0:
			return d.Reject(Malformed, "turn %d has a crop or a box; a Fovea dataset needs no import", number)
		case kind == "image" || kind == "image_url":
			turn.parts = append(turn.parts, chat.Part{Type: chat.ImagePart})
			d.images = appendShown(d.images, part.Image, part.ImageURL, part.URL, part.Path)
		case kind != "text":
			return d.Reject(BadTurns, "turn %d has a part of type %q, not text or image", number, part.Type)
		case part.Text != "":
			turn.parts = append(turn.parts, chat.Part{Type: chat.TextPart, Text: part.Text})
		}
	}
	d.turns = append(d.turns, turn)
	return nil
}
