package eval

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	vqaPunctuation = ";/[]\"{}()=+\\_-><@`,?!"
	// maxFullStops is how many the official scorers delete: they pass a flag, whose value is 32, as the count.
	maxFullStops = 32
)

var (
	digitsWithComma = regexp.MustCompile(`\d,\d`)
	blankControls   = strings.NewReplacer("\n", " ", "\t", " ")
	textVQAMarks    = strings.NewReplacer(",", "", "?", "")
)

// contractions are those that VQA restores when they lack one of their apostrophes.
const contractions = `ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't hadn't've hasn't haven't
	he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am mightn't mightn't've might've mustn't must've needn't
	not've o'clock oughtn't 'ow's'at shan't she'd've should've shouldn't shouldn't've somebody'd've somebody'll somebody's
	someone'd someone'd've someone'll someone's something'd something'd've something'll that's there'd there'd've there're
	there's they'd they'd've they'll they're they've 'twas wasn't we'd've we've weren't what'll what're what's what've when's
	where'd where's where've who'd who'd've who'll who's who've why'll why're why's won't would've wouldn't wouldn't've
	y'all y'all'll y'all'd've you'd you'd've you'll you're you've`

// vqaWords maps a word to its normal form, which is empty for an article.
var vqaWords = func() map[string]string {
	words := map[string]string{"a": "", "an": "", "the": "", "none": "0", "somebody'd": "somebodyd"} // the last is reversed officially
	for number, word := range strings.Fields("zero one two three four five six seven eight nine ten") {
		words[word] = strconv.Itoa(number)
	}
	for word := range strings.FieldsSeq(contractions) {
		for i, character := range word {
			if character == '\'' {
				words[word[:i]+word[i+1:]] = word
			}
		}
	}
	return words
}()

// oneLine is all that VQAv2 does to an answer when the annotators agree.
func oneLine(answer string) string { return strings.TrimSpace(blankControls.Replace(answer)) }

// normalizeVQA drops an answer's punctuation, case and articles, and spells its numbers and contractions one way.
func normalizeVQA(answer string) string {
	words := strings.Fields(strings.ToLower(dropFullStops(dropPunctuation(oneLine(answer)))))
	for i, word := range words {
		if normal, listed := vqaWords[word]; listed {
			words[i] = normal
		}
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// normalizeTextVQA takes one more step first.
func normalizeTextVQA(answer string) string {
	return normalizeVQA(strings.ReplaceAll(textVQAMarks.Replace(strings.ToLower(answer)), "'s", " 's"))
}

// dropPunctuation deletes a mark that is beside a space anywhere, and every mark if a number has a comma. The others become spaces.
func dropPunctuation(answer string) string {
	if !strings.ContainsAny(answer, vqaPunctuation) {
		return answer
	}
	plain, hasNumber := answer, digitsWithComma.MatchString(answer)
	for mark := range strings.SplitSeq(vqaPunctuation, "") {
		replacement := " "
		if hasNumber || strings.Contains(answer, mark+" ") || strings.Contains(answer, " "+mark) {
			replacement = ""
		}
		plain = strings.ReplaceAll(plain, mark, replacement)
	}
	return plain
}

// dropFullStops keeps those before a digit.
func dropFullStops(answer string) string {
	pieces, dropped := strings.Split(answer, "."), 0
	for i := 1; i < len(pieces); i++ {
		if beforeDigit := pieces[i] != "" && '0' <= pieces[i][0] && pieces[i][0] <= '9'; beforeDigit || dropped == maxFullStops {
			pieces[i] = "." + pieces[i]
		} else {
			dropped++
		}
	}
	return strings.Join(pieces, "")
}
