package source

type llavaRecord struct {
	ID     id                `json:"id"`
	Image  oneOrMore[string] `json:"image"`
	Images oneOrMore[string] `json:"images"`
	Turns  []struct {
		From  string `json:"from"`
		Value string `json:"value"`
	} `json:"conversations"`
}

// readLLaVA reads conversations from a JSON array or from JSON Lines.
func readLLaVA(in *input, visit func(Conversation) error) error {
	return in.records(in.Path, in.parsing(parseLLaVA, visit))
}

func parseLLaVA(origin Origin, data []byte) (Conversation, *Problem) {
	var record llavaRecord
	if problem := origin.decode(data, &record); problem != nil {
		return Conversation{}, problem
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
