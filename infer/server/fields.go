package server

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// longestList bounds every array in a request, since "{}," takes far more memory than text.
const longestList = 512

type list[T any] []T

func (l *list[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if start, err := in.ReadToken(); err != nil || start.Kind() == 'n' {
		return err
	} else if start.Kind() != '[' {
		return errors.New("it must be an array")
	}
	for in.PeekKind() != ']' {
		if len(*l) == longestList {
			return fmt.Errorf("the array has more than %d items, the limit", longestList)
		}
		var item T
		if err := json.UnmarshalDecode(in, &item); err != nil {
			return err
		}
		*l = append(*l, item)
	}
	_, err := in.ReadToken()
	return err
}

// stringOr reads a field that may be abbreviated to a string, or else its full form.
func stringOr(in *jsontext.Decoder, full any, expand func(string)) error {
	if in.PeekKind() != '"' {
		return json.UnmarshalDecode(in, full)
	}
	token, err := in.ReadToken()
	if err == nil {
		expand(token.String())
	}
	return err
}

type stops []string

func (s *stops) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	return stringOr(in, (*list[string])(s), func(stop string) { *s = stops{stop} })
}

type content []part

func (c *content) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	return stringOr(in, (*list[part])(c), func(text string) { *c = content{{Type: "text", Text: text}} })
}

type imageURL struct {
	URL string `json:"url"`
}

func (u *imageURL) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	type full imageURL
	return stringOr(in, (*full)(u), func(url string) { u.URL = url })
}

// paramAt names a field as OpenAI does: messages[0].content.
func paramAt(pointer jsontext.Pointer) (param string) {
	for name := range pointer.Tokens() {
		if _, err := strconv.Atoi(name); err == nil {
			param += "[" + name + "]"
		} else {
			param += "." + name
		}
	}
	return strings.TrimPrefix(param, ".")
}
