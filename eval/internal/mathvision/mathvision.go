// Package mathvision finds the answer in a response and compares it with a label, by MathVision's rules.
package mathvision

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/eval/internal/latex"
	"github.com/fovea-vlm/fovea/eval/internal/python"
)

// box leaves out the \b, which a careless escape turns into a backspace.
const box = "oxed{"

var wholeFraction = regexp.MustCompile(`^(0|-?[1-9]\d*)/(0|-?[1-9]\d*)$`)

// Extract returns a response's answer, in lower case and without spaces or units.
func Extract(response string) string {
	text := tidy(unbox(strings.ToLower(conclusion(strings.TrimSpace(response)))))
	for _, pair := range []string{"()", "{}"} {
		for letter := range strings.SplitSeq("abcde", "") {
			text = strings.ReplaceAll(text, pair[:1]+letter+pair[1:], letter)
		}
	}
	return strings.TrimSpace(strings.TrimLeft(strings.TrimRight(text, "."), ":"))
}

// conclusion narrows a response to its option, its closing number, its last box or what it announces as the answer.
func conclusion(text string) string {
	for letter := range strings.SplitSeq("ABCDE", "") {
		bracketed := "(" + letter + ")"
		line, _, more := strings.Cut(text, "\n")
		if strings.HasSuffix(text, " "+letter+".") || strings.HasSuffix(text, " "+bracketed+".") ||
			more && slices.Contains([]string{letter, bracketed, bracketed + " " + letter}, line) {
			return letter
		}
	}
	closing := strings.TrimRight(afterLast(text, "is "), ".")
	if _, isNumber := python.Float(closing); isNumber {
		text = closing
	}
	if boxes := strings.Count(text, box); boxes == 1 {
		return text
	} else if boxes > 1 {
		return `\b` + box + afterLast(text, box)
	}
	for _, phrase := range []string{"final answer is", "answer is", "correct answer is", "answer should be"} {
		for _, cue := range []string{"the " + phrase, "The " + phrase} {
			announced := strings.Contains(text, cue)
			if text = strings.TrimSpace(afterLast(text, cue)); announced {
				text = before(before(text, "\n"), ". ")
			}
		}
	}
	return text
}

// unbox takes a box to reach to the last closing brace of the text, and keeps the right side of an equation.
func unbox(text string) string {
	text = strings.ReplaceAll(text, "{}", "")
	if _, inside, found := strings.Cut(text, box); found && strings.Contains(inside, "}") {
		text = inside[:strings.LastIndex(inside, "}")]
	}
	if head := before(text, "}"); !strings.Contains(head, "{") {
		text = head
	}
	return afterLast(afterLast(text, "="), `\approx`)
}

// rewrites apply one after another, and their order matters.
var rewrites = [][2]string{
	{" "}, {`\,`}, {"∞", `\infty`}, {`+\infty`, `\infty`}, {`\\`, `\`}, {"\n"}, {`\text`}, {`\mbox`}, {"bmatrix", "pmatrix"},
	{`\left`}, {`\right`}, {`^{\circ}`}, {`^\circ`}, {"{m}^3"}, {"m^3"}, {"{units}"}, {"units"}, {"{km}"}, {"km"},
	{`\!`}, {`\\`, `\`}, {"tfrac", "frac"}, {"dfrac", "frac"}, {`\$`}, {"$"}, {`\%`}, {"{.", "{0."},
}

func tidy(text string) string {
	for _, rewrite := range rewrites {
		text = strings.ReplaceAll(text, rewrite[0], rewrite[1])
	}
	if strings.HasPrefix(text, ".") {
		text = "0" + text
	}
	if strings.Contains(text, "sqrt") {
		text = braceFractions(braceRoots(text))
	}
	if text == "0.5" {
		text = "1/2"
	}
	return wholeFraction.ReplaceAllString(text, `\frac{$1}{$2}`)
}

// braceRoots writes \sqrt2 as \sqrt{2}. It takes the first character whatever that is, and so spoils \sqrt[3]{8}.
func braceRoots(text string) string {
	pieces := strings.Split(text, `\sqrt`)
	for i := 1; i < len(pieces); i++ {
		if letters := []rune(pieces[i]); len(letters) > 0 && letters[0] != '{' {
			pieces[i] = "{" + string(letters[0]) + "}" + string(letters[1:])
		}
	}
	return strings.Join(pieces, `\sqrt`)
}

// braceFractions writes \frac12 as \frac{1}{2}, unless some fraction is cut short.
func braceFractions(text string) string {
	pieces := strings.Split(text, `\frac`)
	for i := 1; i < len(pieces); i++ {
		switch letters := []rune(pieces[i]); {
		case strings.HasPrefix(pieces[i], "{"):
		case len(letters) < 2:
			return text
		case letters[1] == '{':
			pieces[i] = "{" + string(letters[0]) + "}" + string(letters[1:])
		default:
			pieces[i] = "{" + string(letters[0]) + "}{" + string(letters[1]) + "}" + string(letters[2:])
		}
	}
	return strings.Join(pieces, `\frac`)
}

// Equal reports whether two answers are the same as text, as tuples, or as numbers rounded to two decimals.
func Equal(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	if strings.Trim(a, " ") == "" || strings.Trim(b, " ") == "" {
		return false
	}
	if strings.TrimSpace(a) == strings.TrimSpace(b) {
		return true
	}
	if a, b = evaluateTuple(a), evaluateTuple(b); a == b {
		return true
	}
	x, isNumber := latex.Evaluate(a)
	y, alsoNumber := latex.Evaluate(b)
	return isNumber && alsoNumber && x.Round(2).Equal(y.Round(2))
}

// evaluateTuple writes each item of (a,b) or [a,b] as a rounded number. Any other text stays as it is.
func evaluateTuple(text string) string {
	last := len(text) - 1
	if ends := text[:1] + text[last:]; ends != "()" && ends != "[]" || !strings.Contains(text, ",") {
		return text
	}
	items := strings.Split(text[1:last], ",")
	for i, item := range items {
		if strings.Contains(item, "infty") || item == "a" || item == "-a" {
			continue
		}
		value, isNumber := latex.Evaluate(item)
		if !isNumber {
			return text
		}
		items[i] = value.Round(2).String()
	}
	return text[:1] + strings.Join(items, ",") + text[last:]
}

func before(text, mark string) string {
	head, _, _ := strings.Cut(text, mark)
	return head
}

func afterLast(text, mark string) string {
	if at := strings.LastIndex(text, mark); at >= 0 {
		return text[at+len(mark):]
	}
	return text
}
