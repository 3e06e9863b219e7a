package python

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	// sourceToken matches a comment, a string with its prefix, a word, or one sign.
	sourceToken = regexp.MustCompile(`(?s)#[^\n]*|\w*(?:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"\n])*"|'(?:\\.|[^\\'\n])*')|\w+|[=!<>]=|[^\s\\]`)
	escape      = regexp.MustCompile(`\\([\n\\'"abfnrtv]|[0-7]{1,3}|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`)
)

// Strings returns the strings that source code assigns to names. Those in a dict are under NAME[key], and a name's second
// is under NAME#2. The fields of an f-string stay as they are written.
func Strings(source string) map[string]string {
	var tokens []string
	for _, token := range sourceToken.FindAllString(strings.ReplaceAll(source, "\r\n", "\n"), -1) {
		if token[0] != '#' {
			tokens = append(tokens, token)
		}
	}
	found, counts := map[string]string{}, map[string]int{}
	dict := "" // the name of the one that is open
	for i := 2; i < len(tokens); i++ {
		name, sign := tokens[i-2], tokens[i-1]
		value, isString := Unquote(tokens[i])
		switch {
		case sign == "=" && tokens[i] == "{":
			dict = name
		case tokens[i] == "}":
			dict = ""
		case sign == ":" && dict != "":
			key, _ := Unquote(name)
			name, sign = dict+"["+key+"]", "="
		}
		if !isString || sign != "=" {
			continue
		}
		if counts[name]++; counts[name] > 1 {
			name += "#" + strconv.Itoa(counts[name])
		}
		found[name] = value
	}
	return found
}

// Unquote returns a string token's value. Any other token comes back as it is.
func Unquote(token string) (string, bool) {
	start := strings.IndexAny(token, `"'`)
	if start < 0 || len(token) == 1 {
		return token, false
	}
	prefix, text := token[:start], token[start:]
	quotes := 1
	if len(text) >= 6 && text[1] == text[0] {
		quotes = 3
	}
	text = text[quotes : len(text)-quotes]
	if strings.ContainsAny(prefix, "rR") {
		return text, true
	}
	return escape.ReplaceAllStringFunc(text, unescape), true
}

func unescape(sequence string) string {
	switch first := sequence[1]; {
	case first == '\n':
		return ""
	case first == '"' || first == '\'':
		return sequence[1:]
	case '0' <= first && first <= '7':
		code, _ := strconv.ParseInt(sequence[1:], 8, 32)
		return string(rune(code))
	}
	r, _, _, _ := strconv.UnquoteChar(sequence, 0)
	return string(r)
}
