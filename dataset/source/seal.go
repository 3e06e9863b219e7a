package source

import (
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// objectMarker stands for the next of a searched record's objects. Each turn starts again from the first.
const objectMarker = "<object>"

var sealPreamble = regexp.MustCompile(`(?i)^\s*Additional visual information to focus on:(?:\s*` + objectMarker + `[;,.]?)+`)

// A sealRecord is a conversation of V*'s SEAL, with its markers still in the text.
type sealRecord struct {
	Conversation
	photo    Image // measured only if there are objects
	searched bool
}

// readSEAL reads conversations, and lays out their evidence as FAST's own.
func readSEAL(in *input, visit func(Conversation) error) error {
	return eachSEALRecord(in, func(record sealRecord) error {
		for i, message := range record.Messages {
			if record.markers(message) > 0 {
				record.Messages[i] = record.withEvidence(message)
			}
		}
		for len(record.Images) < chat.CountImages(record.Messages) {
			record.Images = append(record.Images, record.photo.ImageFile)
		}
		return visit(record.Conversation)
	})
}

// readSEALImages reads the questions without their evidence, whose objects become their targets.
func readSEALImages(in *input) ([]Image, error) {
	var photos photoSet
	err := eachSEALRecord(in, func(record sealRecord) error {
		if len(record.Images) != 1 {
			return nil
		}
		photo := photos.gather(id(record.photo.Name), record.photo)
		if len(record.Objects) > 0 {
			photo.Width, photo.Height = record.photo.Width, record.photo.Height
		}
		exchanges := record.exchanges()
		for _, exchange := range exchanges {
			query, about := record.query(exchange), record.Objects
			if query.Text == "" {
				continue
			}
			if len(exchanges) > 1 {
				about = about[:record.markers(exchange[0])]
			}
			for _, object := range about {
				if target := photo.include(object); !slices.Contains(query.Targets, target) {
					query.Targets = append(query.Targets, target)
				}
			}
			photo.Queries = append(photo.Queries, query)
		}
		return nil
	})
	return photos.images(false), err
}

func eachSEALRecord(in *input, visit func(sealRecord) error) error {
	words, measured := wordPool{}, map[ImageFile]Image{}
	return in.records(in.Path, func(origin Origin, data []byte) error {
		record, problem := parseSEAL(in, origin, data, words, measured)
		if in.reject(problem) {
			return nil
		}
		return visit(record)
	})
}

func parseSEAL(in *input, origin Origin, data []byte, words wordPool, measured map[ImageFile]Image) (r sealRecord, problem *Problem) {
	var extras struct {
		Search  jsontext.Value `json:"search"` // V* asks only whether it is there
		Targets []struct {
			Name label   `json:"name"`
			Box  numbers `json:"bbox"`
		} `json:"target_instances"`
	}
	if r.Conversation, problem = parseLLaVA(origin, data); problem != nil {
		return r, problem
	}
	if problem = r.decode(data, &extras); problem != nil {
		return r, problem
	}
	for i, file := range r.Images {
		r.Images[i] = in.file(file.Name)
		r.photo = Image{Origin: r.Origin, ImageFile: r.Images[i]}
	}
	r.searched = extras.Search != nil
	for i, message := range r.Messages {
		if markers := r.markers(message); markers > len(extras.Targets) {
			return r, r.Reject(MarkerMismatch, "turn %d has %d %s marker(s), but there are %d target_instances", i+1, markers, objectMarker, len(extras.Targets))
		}
	}
	if len(extras.Targets) == 0 {
		return r, nil
	}

	if len(r.Images) != 1 {
		return r, r.Reject(Malformed, "target_instances need one image, not %d", len(r.Images))
	}
	if known, ok := measured[r.photo.ImageFile]; ok {
		r.photo = known
	} else if problem = in.measure(&r.photo); problem != nil {
		return r, problem
	}
	measured[r.photo.ImageFile] = r.photo
	objects := gatheredPhoto{Image: r.photo}
	for _, target := range extras.Targets {
		if problem = objects.addObject(r.Origin, "", Instance{Class: words.word(target.Name), Box: sizedBox(target.Box...)}); problem != nil {
			return r, problem
		}
	}
	r.Objects = objects.Instances
	return r, nil
}

// markers counts the objects that a turn shows. In a record that was not searched, a marker is text.
func (r sealRecord) markers(message chat.Message) int {
	if !r.searched {
		return 0
	}
	return strings.Count(message.Text(), objectMarker)
}

// withEvidence gives each marker its object's name, and in a user's turn its close-up and its box.
func (r sealRecord) withEvidence(message chat.Message) chat.Message {
	if message.Role != chat.User {
		return chat.Message{Role: message.Role, Content: []chat.Part{{Type: chat.TextPart, Text: r.named(message.Text(), 0)}}}
	}
	parts, pieces := chat.ImageParts([]chat.Message{message}), strings.Split(message.Text(), objectMarker)
	whole := geom.Sized(0, 0, float64(r.photo.Width), float64(r.photo.Height))
	for i, piece := range pieces[:len(pieces)-1] {
		object := r.Objects[i]
		alone := protocol.AskWithEvidence("", whole, []protocol.Finding{{Box: &object.Box}}).Content
		closeUp := slices.IndexFunc(alone, func(part chat.Part) bool { return part.Object })
		parts = append(parts, chat.Part{Type: chat.TextPart, Text: piece + object.Class + " "})
		parts = append(parts, alone[closeUp:len(alone)-1]...)
	}
	if rest := pieces[len(pieces)-1]; rest != "" {
		parts = append(parts, chat.Part{Type: chat.TextPart, Text: rest})
	}
	return chat.Message{Role: chat.User, Content: parts}
}

// named puts the objects' names, from a given one on, in place of a text's markers.
func (r sealRecord) named(text string, first int) string {
	if !r.searched {
		return text
	}
	pieces := strings.Split(text, objectMarker)
	for i := range len(pieces) - 1 {
		pieces[i] += r.Objects[first+i].Class
	}
	return strings.Join(pieces, "")
}

// query returns the bare question. V*'s refusals are worded alike for objects that are absent and
// objects that are tiny, so one gives neither an answer nor any missing object.
func (r sealRecord) query(exchange []chat.Message) Query {
	question := exchange[0].Text()
	preamble := sealPreamble.FindString(question)
	question = r.named(question[len(preamble):], strings.Count(preamble, objectMarker))
	query := Query{Origin: r.Origin, Text: strings.TrimSpace(question)}
	if _, refused := protocol.ParseRefusal(exchange[1].Text()); !refused {
		query.Answer = r.named(exchange[1].Text(), 0)
	}
	return query
}

// exchanges returns each question of a sound conversation with its answer.
func (c Conversation) exchanges() [][]chat.Message {
	return slices.Collect(slices.Chunk(c.Messages[len(c.Messages)%2:], 2)) // an odd turn is the system's
}
