package eval

import (
	"fmt"
	"strings"
)

// The instructions that LLaVA-1.5 puts after a question.
const (
	askShort  = "\nAnswer the question using a single word or phrase."
	askLetter = "\nAnswer with the option's letter from the given choices directly."
)

// shortPrompt asks for a short answer, unless the question is empty or does so already.
func shortPrompt(question string) string {
	if question == "" {
		return ""
	}
	return strings.TrimSuffix(question, askShort) + askShort
}

// letterPrompt lists the options and asks for a letter, unless the question is empty.
func letterPrompt(question string, options []string) string {
	if question == "" {
		return ""
	}
	var prompt strings.Builder
	prompt.WriteString(question)
	for i, option := range options {
		fmt.Fprintf(&prompt, "\n%s. %s", letter(i), option)
	}
	return prompt.String() + askLetter
}

// letter names an option by its index.
func letter(index int) string { return string(rune('A' + index)) }

// lettered reads the options in the columns a, b, c and so on, whose names may have a prefix.
func (r row) lettered(prefix string) (options []string) {
	for column := 'a'; r.text(prefix+string(column)) != ""; column++ {
		options = append(options, r.text(prefix+string(column)))
	}
	return options
}
