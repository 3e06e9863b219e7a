package reading

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/eval/internal/python"
)

// MathVista is the form that a question wants its answer in.
type MathVista struct {
	Choices   []string
	Type      string // integer, float or list, if there are no choices
	Precision int    // of a float, in decimals
}

// Direct reports whether a response is its own extraction. The official rule gives every other one to a judge.
func (m MathVista) Direct(response string) bool {
	_, isFloat := python.Float(response)
	return response == "" || slices.Contains(m.Choices, response) || m.Type == "integer" && python.IsInt(response) || m.Type == "float" && isFloat
}

var bareAnswer = regexp.MustCompile(`^([A-Z]|\([A-Z]\)|-?\d+(\.\d+)?|\[[-\d., ]*\])\.?$`)

// Bare returns a response that is nothing but a choice, a letter, a number or a list, and reports whether it is one.
func (m MathVista) Bare(response string) (string, bool) {
	if response = strings.TrimSpace(response); m.Direct(response) {
		return response, true
	}
	return strings.TrimSuffix(response, "."), bareAnswer.MatchString(response)
}

// Normalize returns the text that an extraction is compared with the label as, and reports whether there is one.
func (m MathVista) Normalize(extraction string) (string, bool) {
	if len(m.Choices) > 0 {
		return m.choice(strings.TrimSpace(extraction)), true
	}
	switch value, isNumber := python.Float(extraction); {
	case m.Type == "list":
		return extraction, true
	case !isNumber || math.IsNaN(value) || math.IsInf(value, 0):
		return "", false
	case m.Type == "float":
		return python.Str(python.Round(value, m.Precision)), true
	case math.Abs(value) < 1:
		return "0", true // and not -0
	default:
		return strconv.FormatFloat(math.Trunc(value), 'f', 0, 64), true
	}
}

// choice goes by a letter, or else takes the first of the nearest choices.
func (m MathVista) choice(text string) string {
	if match := bracketedLetter.FindStringSubmatch(text); match != nil {
		text = strings.ToUpper(match[1])
	}
	if len(text) == 1 && text[0] >= 'A' && int(text[0]-'A') < len(m.Choices) {
		return m.Choices[text[0]-'A']
	}
	return slices.MinFunc(m.Choices, func(a, b string) int { return distance(text, a) - distance(text, b) })
}
