package source

import (
	"slices"
	"strings"
)

// A wordPool holds one copy of each name and short answer, which large files repeat millions of times.
type wordPool map[label][]string

// only returns a list of just the name, in lower case and with single spaces. Callers share it.
func (w wordPool) only(name label) []string {
	list, known := w[name]
	if !known {
		list = []string{strings.ToLower(strings.Join(strings.Fields(string(name)), " "))}
		w[name] = list
	}
	return list
}

func (w wordPool) word(name label) string { return w.only(name)[0] }

// attributes appends the names that are neither blank nor in the list already.
func (w wordPool) attributes(list []Attribute, names []label, types map[string]string) []Attribute {
	for _, name := range names {
		word := w.word(name)
		if attribute := (Attribute{word, types[word]}); word != "" && !slices.Contains(list, attribute) {
			list = append(list, attribute)
		}
	}
	return list
}

// traits returns an instance's traits with more attributes that it has. They stay nil while there are none.
func (w wordPool) traits(known *Traits, has []label) *Traits {
	var list []Attribute
	if known != nil {
		list = known.Has
	}
	if list = w.attributes(list, has, nil); list == nil {
		return nil
	}
	return &Traits{Has: list}
}
