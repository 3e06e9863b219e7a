package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// vocabulary holds every token: the model's, then the added ones.
type vocabulary struct {
	ids       map[string]int32
	tokens    []string
	control   []bool
	modelSize int
}

// newVocabulary takes over ids, and appends the added tokens that it lacks.
func newVocabulary(ids map[string]int32, added []addedToken) (*vocabulary, error) {
	if len(ids) == 0 {
		return nil, errors.New("the vocabulary is empty")
	}
	v := &vocabulary{ids: ids, tokens: make([]string, len(ids), len(ids)+len(added)), modelSize: len(ids)}
	for token, id := range ids {
		if !v.has(int(id)) || v.tokens[id] != "" {
			return nil, fmt.Errorf("token %q has id %d, but ids must count from 0 with no gap or repeat", token, id)
		}
		v.tokens[id] = token
	}
	v.control = make([]bool, cap(v.tokens))
	byID := func(a, b addedToken) int { return cmp.Compare(a.ID, b.ID) }
	for _, token := range slices.SortedFunc(slices.Values(added), byID) {
		id, known := ids[token.Content]
		if !known {
			id = int32(len(v.tokens))
			ids[token.Content] = id
			v.tokens = append(v.tokens, token.Content)
		}
		if id != token.ID {
			return nil, fmt.Errorf("added token %q has id %d, but its place in the vocabulary is %d", token.Content, token.ID, id)
		}
		v.control[id] = token.Special
	}
	return v, nil
}

func (v *vocabulary) has(id int) bool {
	return 0 <= id && id < len(v.tokens)
}

// ordinary returns the id of a token that the model may make out of plain text.
func (v *vocabulary) ordinary(token string) (int32, bool) {
	id, ok := v.ids[token]
	return id, ok && int(id) < v.modelSize && !v.control[id]
}
