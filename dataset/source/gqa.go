package source

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// gqaRecord is a question or a scene graph.
type gqaRecord struct {
	ImageID     id    `json:"imageId"`
	Question    label `json:"question"`
	Answer      label `json:"answer"`
	FullAnswer  label `json:"fullAnswer"`
	Annotations struct {
		Question map[string]id `json:"question"` // by the positions of words: "2" or "4:6"
	} `json:"annotations"`
	Steps []struct {
		Argument label `json:"argument"`
	} `json:"semantic"`

	Width   number              `json:"width"`
	Height  number              `json:"height"`
	Objects map[id]genomeObject `json:"objects"`
}

type gqaReader struct {
	*input
	photoSet
	words wordPool
}

// readGQA reads questions, with the scene graphs of their photos if those are given, or else the graphs alone.
func readGQA(in *input) ([]Image, error) {
	r := gqaReader{input: in, words: wordPool{}}
	if in.With != "" {
		err := r.each(in.With, func(key id, origin Origin, record *gqaRecord) error {
			if record.Question != "" {
				return errors.New("with= must name the scene graphs, but this file holds questions")
			}
			in.reject(r.addGraph(key, origin, record))
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	graphsAlone := false
	err := r.each(in.Path, func(key id, origin Origin, record *gqaRecord) error {
		if record.Objects == nil {
			in.reject(r.addQuestion(origin, record))
		} else {
			graphsAlone = true
			in.reject(r.addGraph(key, origin, record))
		}
		return nil
	})

	// Both files are maps, whose order means nothing.
	images := r.images(graphsAlone)
	slices.SortFunc(images, func(a, b Image) int { return compareDigits(a.Name, b.Name) })
	for _, image := range images {
		slices.SortStableFunc(image.Queries, func(a, b Query) int { return compareDigits(a.Record, b.Record) })
	}
	return images, err
}

func (r *gqaReader) each(path string, visit func(key id, origin Origin, record *gqaRecord) error) error {
	return r.members(path, func(key string, data []byte) error {
		origin := Origin{File: path, Record: "id " + key}
		var record gqaRecord
		if r.reject(origin.decode(data, &record)) {
			return nil
		}
		return visit(id(key), origin, &record)
	})
}

func (r *gqaReader) addGraph(key id, origin Origin, graph *gqaRecord) *Problem {
	image, problem := sizedImage(origin, r.file(string(key)), graph.Width, graph.Height)
	if problem != nil {
		return problem
	}
	if r.byKey[key] != nil {
		return origin.Reject(RepeatedID, "the photo has a graph already")
	}
	image.IDs, image.Instances = []string{GenomeID(string(key))}, make([]Instance, 0, len(graph.Objects))
	photo := r.gather(key, image)
	for _, objectID := range slices.SortedFunc(maps.Keys(graph.Objects), compareDigits) {
		object := graph.Objects[objectID]
		r.reject(photo.addObject(origin.part("object", objectID), objectID, object.instance(r.words)))
	}
	return nil
}

func (r *gqaReader) addQuestion(origin Origin, q *gqaRecord) *Problem {
	query := Query{Origin: origin, Text: q.Question.trimmed(), Accepted: r.words.only(q.Answer)}
	if q.ImageID == "" || query.Text == "" {
		return origin.Reject(Malformed, "it needs an imageId and a question")
	}
	if query.Accepted[0] == "" {
		return origin.Reject(Malformed, "the question has no answer, as in GQA's test and submission files")
	}
	name := string(q.ImageID)
	photo := r.gather(q.ImageID, Image{Origin: origin, ImageFile: r.file(name), IDs: []string{GenomeID(name)}})
	query.Answer = cmp.Or(q.FullAnswer.trimmed(), q.Answer.trimmed())
	if query.Targets = photo.targets(q.namedObjects()); query.Targets == nil {
		query.Targets = photo.targets(q.programObjects())
	}
	photo.Queries = append(photo.Queries, query)
	return nil
}

// namedObjects returns the objects that the question's words name, in the order of the words.
func (q *gqaRecord) namedObjects() (objects []id) {
	firstWord := func(span string) string { return strings.Split(span, ":")[0] }
	inOrder := func(a, b string) int { return cmp.Or(compareDigits(firstWord(a), firstWord(b)), cmp.Compare(a, b)) }
	for _, span := range slices.SortedFunc(maps.Keys(q.Annotations.Question), inOrder) {
		objects = appendGQAObjects(objects, string(q.Annotations.Question[span]))
	}
	return objects
}

// gqaArgument matches the ids in a step's argument, such as "table,below,s (11)" or "bird (7,12)".
var gqaArgument = regexp.MustCompile(`\(([^()]*)\)\s*$`)

// programObjects returns the objects that the steps of the question's program visit.
func (q *gqaRecord) programObjects() (objects []id) {
	for _, step := range q.Steps {
		if match := gqaArgument.FindStringSubmatch(string(step.Argument)); match != nil {
			objects = appendGQAObjects(objects, match[1])
		}
	}
	return objects
}

func appendGQAObjects(objects []id, list string) []id {
	for object := range strings.SplitSeq(list, ",") {
		objects = append(objects, id(strings.TrimSpace(object)))
	}
	return objects
}

// compareDigits orders whole numbers that are written as text.
func compareDigits[T ~string](a, b T) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
