package dataset

import "slices"

// A sheet is the questions that switch data puts to one photo.
type sheet struct {
	*photo
	answered, refused []question
	described         []question // refused for naming an object by its use
	proved            []question // answered from evidence
}

// firstLook returns the questions that are put without evidence.
func (s *sheet) firstLook() []question { return slices.Concat(s.answered, s.refused, s.described) }

func (s *sheet) load() int { return len(s.answered) + len(s.refused) }

// canRefuse reports whether a question is a new refusal, and one that a closer look would settle.
func (s *sheet) canRefuse(q question) bool {
	reason := q.refusal(&s.view)
	return !slices.Contains(s.refused, q) && (reason == Absent || (reason == Tiny && q.answer(s.magnified()) != ""))
}

// mentions counts the questions that name a class.
func mentions(questions []question, class string) int {
	count := 0
	for _, q := range questions {
		if q.subject == class || q.other == class {
			count++
		}
	}
	return count
}

// rewordings counts the questions that ask the same as q.
func rewordings(questions []question, q question) int {
	count := 0
	for _, earlier := range questions {
		if q.wording = earlier.wording; q == earlier {
			count++
		}
	}
	return count
}
