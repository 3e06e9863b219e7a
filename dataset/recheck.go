package dataset

import (
	"context"
	"image"
	"slices"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/dataset/erase"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/infer"
)

// The reasons for which erase-and-recheck drops a question.
const (
	AnsweredWrong source.Reason = "checker was wrong"
	AnsweredBlind source.Reason = "checker was right without the objects"
)

const (
	shortAnswerRequest = "\nAnswer the question using a single word or phrase."
	shortAnswerTokens  = 12
)

func (q query) isCheckable() bool { return len(q.Accepted) > 0 && len(q.Targets) > 0 }

// recheck keeps a question only if the checker gets it right, and then wrong once its objects are erased.
// Questions with no short answer cannot be marked, and stay.
func (b *builder) recheck(ctx context.Context, photos []*photo) error {
	if b.Checker == nil {
		return nil
	}
	masks := map[*photo]map[int]*Mask{} // drawn first, since a bad outline is the whole job's problem
	for _, p := range photos {
		masks[p] = map[int]*Mask{}
		for _, q := range p.queries {
			for _, index := range q.Targets {
				masks[p][index] = b.maskOf(p, index)
			}
		}
	}
	return b.sift(ctx, photos, query.isCheckable, func(ctx context.Context, p *photo, pixels *image.NRGBA, q *query) (source.Reason, error) {
		if right, err := b.answersRight(ctx, pixels, *q); !right {
			return AnsweredWrong, err
		}
		var boxes []Box
		var outlined []Mask
		for _, index := range q.Targets {
			if drawn := masks[p][index]; drawn != nil && hasArea(*drawn) {
				outlined = append(outlined, *drawn)
			} else {
				boxes = append(boxes, p.Instances[index].Box)
			}
		}
		erased, err := b.erase(ctx, pixels, erase.Hole(pixels.Rect.Size(), boxes, outlined))
		if err != nil {
			return "", err
		}
		if right, err := b.answersRight(ctx, erased, *q); right || err != nil {
			return AnsweredBlind, err
		}
		return "", nil
	})
}

func (b *builder) erase(ctx context.Context, pixels *image.NRGBA, hole *image.Gray) (*image.NRGBA, error) {
	if b.Eraser == nil {
		return erase.Fill(pixels, hole), nil
	}
	return b.Eraser.Runner.Erase(ctx, pixels, hole)
}

func (b *builder) answersRight(ctx context.Context, pixels image.Image, q query) (bool, error) {
	request := infer.Ask(q.Text+shortAnswerRequest, pixels)
	request.MaxTokens = shortAnswerTokens
	result, err := b.Checker.Runner.Generate(ctx, request)
	return err == nil && slices.ContainsFunc(q.Accepted, func(accepted string) bool { return gives(result.Answer, accepted) }), err
}

// gives reports whether a reply holds a short answer. A yes or a no must open it.
func gives(reply, accepted string) bool {
	said, wanted := plainWords(reply), plainWords(accepted)
	if wanted == " yes " || wanted == " no " {
		return strings.HasPrefix(said, wanted)
	}
	return wanted != "  " && strings.Contains(said, wanted)
}

var numberWords = strings.Fields("zero one two three four five six seven eight nine ten")

// plainWords drops case, articles and plural endings, writes numbers as digits, and puts a space on both sides of each word.
func plainWords(text string) string {
	var plain []string
	for _, word := range words(text) {
		switch number := slices.Index(numberWords, word); {
		case word == "a", word == "an", word == "the":
		case number >= 0:
			plain = append(plain, strconv.Itoa(number))
		case word == "grey":
			plain = append(plain, "gray")
		case len(word) > 3:
			plain = append(plain, strings.TrimSuffix(word, "s"))
		default:
			plain = append(plain, word)
		}
	}
	return " " + strings.Join(plain, " ") + " "
}
