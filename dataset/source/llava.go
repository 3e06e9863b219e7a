package source

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type llavaRecord struct {
	ID     id                `json:"id"`
	Image  oneOrMore[string] `json:"image"`
	Images oneOrMore[string] `json:"images"`
	Turns  []struct {
		From  string `json:"from"`
		Value string `json:"value"`
	} `json:"conversations"`
}

// oneOrMore is a list, or a single item. An empty string is no item.
type oneOrMore[T any] []T

func (list *oneOrMore[T]) UnmarshalJSON(data []byte) error {
	switch kind := jsontext.Value(data).Kind(); {
	case kind == '[' || kind == 'n':
		return json.Unmarshal(data, (*[]T)(list))
	case string(data) == `""`:
		return nil
	}
	*list = make([]T, 1)
	return json.Unmarshal(data, &(*list)[0])
}

// readLLaVA reads conversations from a JSON array or from JSON Lines.
func readLLaVA(in *input, visit func(Conversation) error) error {
	return in.records(in.Path, in.parsing(parseLLaVA, visit))
}

func parseLLaVA(origin Origin, data []byte) (Conversation, *Problem) {
	var record llavaRecord
	if err := unmarshal(data, &record); err != nil {
		return Conversation{}, origin.Reject(Malformed, "%s", describe(err))
	}
	d := newDraft(origin, record.ID)
	for _, name := range append(record.Image, record.Images...) {
		d.images = append(d.images, shownImage{name: name})
	}
	for _, turn := range record.Turns {
		d.say(turn.From, turn.Value)
	}
	return d.finish()
}
