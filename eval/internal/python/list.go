package python

import "regexp"

const literal = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-+.\w]+`

var (
	element  = regexp.MustCompile(literal)
	flatList = regexp.MustCompile(`^\s*\[\s*(?:(?:` + literal + `)\s*(?:,\s*(?:` + literal + `)\s*)*,?\s*)?\]\s*$`)
)

// List reads a flat list as Python prints it, with each element as a string. Other text is a list of one, unless it is empty.
func List(text string) (values []any) {
	if text != "" && !flatList.MatchString(text) {
		return []any{text}
	}
	for _, token := range element.FindAllString(text, -1) {
		value, _ := Unquote(token)
		values = append(values, value)
	}
	return values
}
