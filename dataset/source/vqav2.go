package source

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// vqaQuorum is how many people must give an answer for VQA's metric to count it as right.
const vqaQuorum = 3

// vqaRecord is a question or its annotation.
type vqaRecord struct {
	ID       id    `json:"question_id"`
	ImageID  id    `json:"image_id"`
	Question label `json:"question"`
	Answer   label `json:"multiple_choice_answer"`
	Answers  []struct {
		Answer     label   `json:"answer"`
		Confidence skipped `json:"answer_confidence"`
		ID         skipped `json:"answer_id"`
	} `json:"answers"`
}

// readVQA reads VQAv2's questions, and their answers from the file of annotations.
func readVQA(in *input) ([]Image, error) {
	annotations, err := findVQAAnnotations(in)
	if err != nil {
		return nil, err
	}
	words, accepted := wordPool{}, map[id][]string{}
	err = in.eachVQARecord(annotations, "annotations", func(origin Origin, record *vqaRecord) *Problem {
		answers := record.accepted(words)
		switch {
		case record.ID == "" || answers[0] == "":
			return origin.Reject(Malformed, "it needs a question_id and an answer")
		case accepted[record.ID] != nil:
			return origin.Reject(RepeatedID, "the question has an annotation already")
		}
		accepted[record.ID] = answers
		return nil
	})
	if err != nil {
		return nil, err
	}

	var photos photoSet
	err = in.eachVQARecord(in.Path, "questions", func(origin Origin, record *vqaRecord) *Problem {
		photoID, err := strconv.ParseUint(string(record.ImageID), 10, 64)
		text, answers := record.Question.trimmed(), accepted[record.ID]
		switch {
		case err != nil || text == "":
			return origin.Reject(Malformed, "it needs a question, and a COCO photo's number as its image_id")
		case answers == nil:
			return origin.Reject(Malformed, "%s has no answer to it", annotations)
		}
		name := fmt.Sprintf("%012d.jpg", photoID)
		photo := photos.gather(id(name), Image{Origin: origin, ImageFile: in.file(name)})
		photo.Queries = append(photo.Queries, Query{Origin: origin, Text: text, Answer: answers[0], Accepted: answers})
		return nil
	})
	return photos.images(false), err
}

// findVQAAnnotations knows that v2_OpenEnded_mscoco_val2014_questions.json goes with v2_mscoco_val2014_annotations.json.
func findVQAAnnotations(in *input) (string, error) {
	if in.With != "" {
		return in.With, nil
	}
	folder, name := filepath.Split(in.Path)
	official := strings.NewReplacer("OpenEnded_", "", "questions", "annotations").Replace(name)
	for _, other := range []string{official, "annotations.json"} {
		if other != name && isFile(folder+other) {
			return folder + other, nil
		}
	}
	return "", fmt.Errorf("%s: found no annotations beside the questions; name them with with=FILE", in.Path)
}

// accepted returns the chosen answer, or else the most common, and then the others that reach the quorum.
func (r *vqaRecord) accepted(words wordPool) []string {
	var commonest string
	var agreed []string
	votes := map[string]int{}
	for _, given := range r.Answers {
		answer := words.word(given.Answer)
		if votes[answer]++; votes[answer] > votes[commonest] {
			commonest = answer
		}
		if votes[answer] == vqaQuorum && answer != "" {
			agreed = append(agreed, answer)
		}
	}
	best := words.only(cmp.Or(r.Answer, label(commonest)))
	return append(slices.Clip(best), slices.DeleteFunc(agreed, func(answer string) bool { return answer == best[0] })...)
}

// eachVQARecord streams the list that a file's one object holds under a key.
func (in *input) eachVQARecord(path, list string, add func(origin Origin, record *vqaRecord) *Problem) error {
	return in.text(path, func(text io.Reader) error {
		dec, count := lenientDecoder(text), 0
		readRecord := func() error {
			data, err := dec.ReadValue()
			if err != nil {
				return err
			}
			origin := Origin{File: path, Record: fmt.Sprintf("%s[%d]", list, count)}
			count++
			var record vqaRecord
			if !in.reject(origin.decode(data, &record)) {
				in.reject(add(origin.withID(record.ID), &record))
			}
			return nil
		}
		err := eachItem(dec, jsontext.BeginObject, func() error {
			key, err := dec.ReadToken()
			switch {
			case err != nil:
				return err
			case strings.EqualFold(key.String(), list):
				return eachItem(dec, jsontext.BeginArray, readRecord)
			}
			return dec.SkipValue()
		})
		switch {
		case err != nil:
			return err
		case count == 0:
			return fmt.Errorf("not a VQAv2 file of %s: it has no %[1]q", list)
		}
		return expectEnd(dec)
	})
}
