package source

import (
	"cmp"
	"context"
	"strings"
)

// Question is a question about one image, with no answer.
type Question struct {
	Origin
	ID          string // may be empty or repeated
	Image, Text string
}

// ReadQuestions reads a JSON array or JSON Lines of {id, image, question}, or of LLaVA's {question_id, image, text}.
func ReadQuestions(ctx context.Context, path string) (questions []Question, problems []Problem, err error) {
	err = (&input{ctx: ctx}).records(path, func(origin Origin, data []byte) error {
		var record struct {
			ID       id     `json:"id"`
			LLaVAID  id     `json:"question_id"`
			Image    string `json:"image"`
			Question string `json:"question"`
			Text     string `json:"text"`
		}
		problem := origin.decode(data, &record)
		q := Question{origin, string(cmp.Or(record.ID, record.LLaVAID)), record.Image, cmp.Or(record.Question, record.Text)}
		q.Text = imageMarker.ReplaceAllString(q.Text, "")
		switch {
		case problem != nil:
			problems = append(problems, *problem)
		case q.Image == "" || strings.TrimSpace(q.Text) == "":
			problems = append(problems, *origin.Reject(Malformed, "it needs an image and a question"))
		default:
			questions = append(questions, q)
		}
		return nil
	})
	return questions, problems, err
}
