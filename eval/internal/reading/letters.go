package reading

import (
	"slices"
	"strings"
)

// M3CoT returns the letter that a response chooses, or nothing. Of several options that it names, the highest wins,
// unless it has letters in brackets.
func M3CoT(response string, choices []string) string {
	if at := strings.LastIndex(response, "[Answer]"); at >= 0 {
		response, _, _ = strings.Cut(response[at+len("[Answer]"):], "[Rationale]")
		response, _, _ = strings.Cut(response, "[Context]")
	}
	if matches := bracketedLetter.FindAllStringSubmatch(response, -1); matches != nil {
		return strings.ToUpper(matches[len(matches)-1][1])
	}
	lower := strings.ToLower(response)
	words := strings.FieldsFunc(response, func(r rune) bool { return strings.ContainsRune(" \n.,!?", r) })
	for _, names := range []func(option int) bool{
		func(option int) bool { return strings.Contains(lower, strings.ToLower(choices[option])) },
		func(option int) bool { return slices.Contains(words, string(rune('A'+option))) },
		func(option int) bool { return slices.Contains(words, string(rune('a'+option))) },
	} {
		for option := range slices.Backward(choices) {
			if names(option) {
				return string(rune('A' + option))
			}
		}
	}
	return ""
}

// MMStar returns the capital of a response's first letter, or nothing. It looks past a few openings only,
// so "Answer: C" chooses A.
func MMStar(response string) string {
	text := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(response)), "\n", " ")
	for _, opening := range []string{"(", "option ", "the answer is ", ""} {
		if rest, found := strings.CutPrefix(text, opening); found && rest != "" && 'a' <= rest[0] && rest[0] <= 'z' {
			return strings.ToUpper(rest[:1])
		}
	}
	return ""
}
