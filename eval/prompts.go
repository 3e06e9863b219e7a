package eval

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The instructions that LLaVA-1.5 puts after a question.
const (
	askShort  = "\nAnswer the question using a single word or phrase."
	askLetter = "\nAnswer with the option's letter from the given choices directly."
)

const askYesOrNo = "Please answer yes or no."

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

// bracketedOptions lists options as (A) text, each on a new line.
func bracketedOptions(options []string) string {
	var lines strings.Builder
	for i, option := range options {
		fmt.Fprintf(&lines, "\n(%s) %s", letter(i), option)
	}
	return lines.String()
}

// letter names an option by its index.
func letter(index int) string { return string(rune('A' + index)) }

// lettered reads the options in the columns a, b, c and so on, whose names may have a prefix.
func (r row) lettered(prefix string) (options []string) {
	for column := 'a'; r.lists(prefix + string(column)); column++ {
		options = append(options, r.text(prefix+string(column)))
	}
	for len(options) > 0 && options[len(options)-1] == "" {
		options = options[:len(options)-1]
	}
	return options
}

// splitOptions takes the question and its options out of a prompt. The format, such as "(%s) ", is that of an option's letter.
func splitOptions(prompt, format string) (stem string, options []string) {
	mark := func(index int) string { return "\n" + fmt.Sprintf(format, letter(index)) }
	prompt = strings.TrimSuffix(prompt, askLetter)
	start := strings.LastIndex(prompt, mark(0))
	if start < 0 {
		return prompt, nil
	}
	for rest, more := prompt[start+len(mark(0)):], true; more; {
		var option string
		option, rest, more = strings.Cut(rest, mark(len(options)+1))
		options = append(options, option)
	}
	return prompt[:start], options
}

// yesOrNoStem returns a question without the instruction that LLaVA, MME or VLMEvalKit puts after it.
func yesOrNoStem(prompt string) string {
	return strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(strings.TrimSuffix(prompt, askShort)), askYesOrNo))
}

func capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}
