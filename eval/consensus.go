package eval

// enoughAnnotators is how many must give an answer for full credit.
const enoughAnnotators = 3

// consensus is VQA's soft accuracy: the mean, over each annotator left out, of the credit that the others give.
func consensus(annotators []string, answer string, normalize func(string) string) Verdict {
	got := normalize(answer)
	counts, commonest := tally(annotators, normalize)
	matches, all := counts[got], len(annotators)
	thirds := matches*min(matches-1, enoughAnnotators) + (all-matches)*min(matches, enoughAnnotators)
	return Verdict{Score: float64(thirds) / float64(all*enoughAnnotators), Wanted: commonest, Got: got}
}

// tally counts answers by their normal form, and returns one of the commonest as it was written.
func tally(answers []string, normalize func(string) string) (counts map[string]int, commonest string) {
	counts, most := map[string]int{}, 0
	for _, answer := range answers {
		normal := normalize(answer)
		if counts[normal]++; counts[normal] > most {
			commonest, most = answer, counts[normal]
		}
	}
	return counts, commonest
}

// annotators reads each one's answer, which may be an object. The tables of a hidden split have blanks.
func (r row) annotators(names ...string) (answers []string) {
	given := false
	for _, annotator := range r.rows(names...) {
		answer := annotator.text("answer", valueColumn)
		answers, given = append(answers, answer), given || answer != ""
	}
	if !given {
		return nil
	}
	return answers
}
