package source

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/geom"
)

const genomePhotosFile = "image_data.json"

// genomeFiles are read in this order, since attributes and questions name objects.
var genomeFiles = []string{"objects.json", "attributes.json", "region_descriptions.json", "question_answers.json"}

// genomeEntry is what any one of Visual Genome's files says of a photo.
type genomeEntry struct {
	ID      id `json:"id"`
	ImageID id `json:"image_id"`

	URL    label  `json:"url"`
	COCOID id     `json:"coco_id"`
	Width  number `json:"width"`
	Height number `json:"height"`

	Objects   []genomeObject   `json:"objects"`
	Described []genomeObject   `json:"attributes"`
	Regions   []genomeRegion   `json:"regions"`
	Questions []genomeQuestion `json:"qas"`
}

// genomeObject is an object of Visual Genome, or of GQA's scene graphs, which were made from it.
type genomeObject struct {
	genomeBox
	ID         id      `json:"object_id"`
	Merged     []id    `json:"merged_object_ids"` // in release 1.4, whose other files still use these ids
	Name       label   `json:"name"`
	Names      []label `json:"names"`
	Attributes []label `json:"attributes"`
	Relations  skipped `json:"relations"`
}

type genomeRegion struct {
	genomeBox
	ID     id    `json:"region_id"`
	Phrase label `json:"phrase"`
}

type genomeQuestion struct {
	ID       id             `json:"qa_id"`
	Question label          `json:"question"`
	Answer   label          `json:"answer"`
	Objects  []genomeObject `json:"q_objects"`
}

type genomeBox struct {
	X      *number `json:"x"`
	Y      *number `json:"y"`
	W      *number `json:"w"`
	H      *number `json:"h"`
	Width  *number `json:"width"`
	Height *number `json:"height"`
}

func (b genomeBox) box() geom.Box {
	values := make([]float64, 0, 4)
	for _, value := range []*number{b.X, b.Y, cmp.Or(b.W, b.Width), cmp.Or(b.H, b.Height)} {
		if value != nil {
			values = append(values, float64(*value))
		}
	}
	return sizedBox(values...)
}

func (o genomeObject) instance(words wordPool) Instance {
	return Instance{Class: words.word(cmp.Or(o.Name, cmp.Or(o.Names...))), Box: o.box(), Traits: words.traits(nil, o.Attributes)}
}

type genomeReader struct {
	*input
	photoSet
	words wordPool
}

// readGenome reads a folder of Visual Genome's files, or one of them. Photos that they say nothing of are left out.
func readGenome(in *input) ([]Image, error) {
	folder, files, err := findGenomeFiles(in.Path)
	if err != nil {
		return nil, err
	}
	r := genomeReader{input: in, words: wordPool{}}
	err = r.each(cmp.Or(in.With, filepath.Join(folder, genomePhotosFile)), r.addPhoto)
	for _, file := range files {
		if err == nil {
			err = r.each(file, r.addEntry)
		}
	}
	return r.images(true), err
}

func findGenomeFiles(source string) (folder string, files []string, err error) {
	info, err := os.Stat(source)
	if err != nil {
		return "", nil, err
	}
	if folder = source; !info.IsDir() {
		if folder = filepath.Dir(source); info.Name() != genomePhotosFile {
			return folder, []string{source}, nil
		}
	}
	for _, name := range genomeFiles {
		if file := filepath.Join(folder, name); isFile(file) {
			files = append(files, file)
		}
	}
	if files == nil {
		return "", nil, fmt.Errorf("%s holds none of %s", folder, strings.Join(genomeFiles, ", "))
	}
	return folder, files, nil
}

func (r *genomeReader) each(file string, add func(key id, origin Origin, entry *genomeEntry) *Problem) error {
	return r.records(file, func(origin Origin, data []byte) error {
		var entry genomeEntry
		if !r.reject(origin.decode(data, &entry)) {
			key := cmp.Or(entry.ImageID, entry.ID)
			r.reject(add(key, origin.withID(key), &entry))
		}
		return nil
	})
}

func (r *genomeReader) addPhoto(key id, origin Origin, entry *genomeEntry) *Problem {
	image, problem := sizedImage(origin, r.file(string(key)), entry.Width, entry.Height)
	switch {
	case problem != nil:
		return problem
	case key == "":
		return origin.Reject(Malformed, "a photo needs an image_id")
	case r.byKey[key] != nil:
		return origin.Reject(RepeatedID, "%s has the same id", r.byKey[key].Record)
	}
	if entry.URL != "" {
		image.Folder = path.Base(path.Dir(slashed(string(entry.URL))))
	}
	if image.IDs = []string{GenomeID(string(key))}; entry.COCOID != "" {
		image.IDs = append(image.IDs, COCOID(string(entry.COCOID)))
	}
	r.gather(key, image)
	return nil
}

func (r *genomeReader) addEntry(key id, origin Origin, entry *genomeEntry) *Problem {
	photo := r.byKey[key]
	if photo == nil {
		return origin.Reject(UnknownImage, "%s has no photo with id %q", genomePhotosFile, key)
	}
	if entry.Objects == nil && entry.Described == nil && entry.Regions == nil && entry.Questions == nil {
		return origin.Reject(Malformed, "it has no objects, attributes, regions or qas")
	}
	photo.Instances = slices.Grow(photo.Instances, len(entry.Objects))
	for _, object := range append(entry.Objects, entry.Described...) {
		r.reject(r.addObject(photo, origin.part("object", object.ID), object))
	}
	photo.Queries = slices.Grow(photo.Queries, len(entry.Regions)+len(entry.Questions))
	for _, region := range entry.Regions {
		r.reject(region.addTo(photo, origin.part("region", region.ID)))
	}
	for _, question := range entry.Questions {
		r.reject(question.addTo(photo, origin.part("question", question.ID), r.words))
	}
	return nil
}

// addObject adds an object, or just its attributes if the photo has it already.
func (r *genomeReader) addObject(photo *gatheredPhoto, origin Origin, object genomeObject) *Problem {
	if index, known := photo.instanceOf[object.ID]; known {
		photo.Instances[index].Traits = r.words.traits(photo.Instances[index].Traits, object.Attributes)
		return nil
	}
	if problem := photo.addObject(origin, object.ID, object.instance(r.words)); problem != nil {
		return problem
	}
	for _, merged := range object.Merged {
		photo.instanceOf[merged] = len(photo.Instances) - 1
	}
	return nil
}

func (g genomeRegion) addTo(photo *gatheredPhoto, origin Origin) *Problem {
	if g.Phrase.trimmed() == "" {
		return origin.Reject(EmptyMessage, "a region needs a phrase")
	}
	box, problem := photo.clipSolid(origin, g.box())
	if problem == nil {
		photo.Queries = append(photo.Queries, Query{Origin: origin, Kind: Refers, Text: g.Phrase.trimmed(), Region: &box})
	}
	return problem
}

func (g genomeQuestion) addTo(photo *gatheredPhoto, origin Origin, words wordPool) *Problem {
	query := Query{Origin: origin, Text: g.Question.trimmed(), Answer: g.Answer.trimmed()}
	query.Accepted = words.only(label(strings.TrimSuffix(query.Answer, ".")))
	if query.Text == "" || query.Accepted[0] == "" {
		return origin.Reject(EmptyMessage, "it needs a question and an answer")
	}
	var named []id
	for _, object := range g.Objects {
		named = append(named, object.ID)
	}
	query.Targets = photo.targets(named)
	photo.Queries = append(photo.Queries, query)
	return nil
}
