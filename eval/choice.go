package eval

import (
	"fmt"
	"slices"
	"strings"
)

// sheetColumns tell a prediction from a VLMEvalKit sheet.
var sheetColumns = []string{"index"}

// generatedColumns tell a prediction from such a sheet or from LLaVA's answer file. Neither tool ranks options.
var generatedColumns = append([]string{"text"}, sheetColumns...)

func (a attempt) wasGenerated() bool {
	return a.GeneratedTokens > 0 || a.stored().has(generatedColumns...)
}

// gradeLetters grades multiple choice by LLaVA's parser for a benchmark.
// VLMEvalKit's sheets go by its own matcher: its prompt does not ask for a bare letter, and its figures assume that.
func gradeLetters(attempts []attempt, parse func(answer string) string, result *Result) []Verdict {
	verdicts, inSheet, passedOver := make([]Verdict, len(attempts)), false, 0
	for i, a := range attempts {
		strict, loose := letterVerdict(a.item, parse(a.Answer)), letterVerdict(a.item, matchOption(a.Answer, a.options))
		if verdicts[i] = strict; a.stored().has(sheetColumns...) {
			verdicts[i], inSheet = loose, true
		}
		if strict.Unparsed && loose.Score == 1 {
			passedOver++
		}
	}
	switch {
	case inSheet:
		result.depart("this is VLMEvalKit's sheet, read by its option matcher; LLaVA's parser finds no letter in %d of the right answers", passedOver)
	case passedOver > 0:
		result.note("%d of the unparsed answers would be right by VLMEvalKit's looser option matcher", passedOver)
	}
	return verdicts
}

func letterVerdict(it *item, got string) Verdict {
	return Verdict{Score: credit(got == it.answers[0]), Got: got, Unparsed: got == ""}
}

// matchOption is VLMEvalKit's rule of 2024, without its judge: the one option whose letter
// stands alone in the answer, or else the one whose text is in it.
func matchOption(answer string, options []string) string {
	words := strings.FieldsFunc(answer, func(c rune) bool { return strings.ContainsRune(".()[],:;!*#{} \t\r\n", c) })
	answer = strings.ToLower(answer)
	var byLetter, byText []string
	for i, option := range options {
		if option != "" && slices.Contains(words, letter(i)) {
			byLetter = append(byLetter, letter(i))
		}
		if option != "" && strings.Contains(answer, strings.ToLower(option)) {
			byText = append(byText, letter(i))
		}
	}
	for _, found := range [][]string{byLetter, byText} {
		if len(found) == 1 {
			return found[0]
		}
	}
	return ""
}

// bareLetter returns text if it is one of the letters A to E, and nothing else.
func bareLetter(text string) string {
	if len(text) == 1 && "A" <= text && text <= "E" {
		return text
	}
	return ""
}

// rightLetter reads a label that is a letter in either case, or an option's index.
func (r row) rightLetter(names ...string) []string {
	if index, isIndex := r.integer(names...); isIndex {
		return []string{letter(index)}
	}
	return nonBlank(strings.ToUpper(r.word(names...)))
}

// checkLetter returns an error if an item has options, and a label that is not the letter of one. It puts that in capitals.
func (it *item) checkLetter() error {
	if it.options == nil || it.answers == nil {
		return nil
	}
	label := strings.ToUpper(it.answers[0])
	if len(label) != 1 || int(label[0]-'A') >= len(it.options) {
		return fmt.Errorf("its answer %q is not the letter of one of its %d options", it.answers[0], len(it.options))
	}
	it.answers[0] = label
	return nil
}
