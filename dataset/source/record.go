package source

import (
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
)

// Origin says where a record came from.
type Origin struct {
	File   string
	Record string // such as "images[3]" or "line 7"
}

// withID adds a record's own id, if it has one, to its place in the file.
func (o Origin) withID(key id) Origin {
	if key != "" {
		o.Record += " (id " + string(key) + ")"
	}
	return o
}

// part returns the origin of something within a record, such as one of its objects.
func (o Origin) part(kind string, key id) Origin {
	o.Record = strings.TrimSpace(o.Record + ", " + kind + " " + string(key))
	return o
}

// Mark is the split that a source itself gives an image. A stronger mark is a greater one.
type Mark int8

// The marks. An image that its source puts in train is unmarked.
const (
	Unmarked Mark = iota
	Val
	Test
)

// Image is an image with what a source says of it.
type Image struct {
	Origin
	ImageFile
	IDs  []string // from [COCOID] and [GenomeID], beyond the one that its file's name gives
	Mark Mark

	// Width and Height are 0 if the source gives neither a size nor any box.
	Width, Height int
	Instances     []Instance
	// Exhaustive holds the classes whose every instance is listed. Only these can be called
	// absent or be counted. Images may share the map.
	Exhaustive map[string]bool
	Ignore     Outline // pixels that nobody labelled

	Captions []string
	Queries  []Query
}

// Instance is one annotated object, or one crowd of them.
type Instance struct {
	Class string
	Box   geom.Box // in pixels, within the image
	Crowd bool
	// Stuff marks an area that cannot be counted or asked about, such as a class's pixels in a label map.
	Stuff   bool
	Outline Outline
	Traits  *Traits
}

// Traits are an instance's verified attributes. One that is in neither list is unknown.
type Traits struct{ Has, Lacks []Attribute }

// Attribute is a quality such as "red", whose type is "color". The type may be empty.
type Attribute struct{ Name, Type string }

// QueryKind says what a query's text is.
type QueryKind int8

// The kinds of query.
const (
	Asks    QueryKind = iota // a question to answer in words
	Refers                   // a phrase that picks out its targets: "woman in black"
	Reasons                  // a question or a request whose answer is its targets' masks
)

// Query is a question or a phrase that someone wrote about an image.
type Query struct {
	Origin
	Kind QueryKind
	Text string
	// Answer is a full reply. That of a [Reasons] query is empty, or has one [SEG] for each target.
	Answer string
	// Accepted are the short answers that count as right, if the source gives any.
	Accepted []string
	Targets  []int     // the instances that it is about
	Missing  []string  // objects that it is about, and that the source says are not there
	Region   *geom.Box // where to look, in pixels
	// ID and Split are those that a refCOCO pickle gives a sentence.
	ID, Split string
}

// Conversation is a dialogue about any number of images.
type Conversation struct {
	Origin
	ID       string      // may be empty or repeated
	Images   []ImageFile // one for each image part
	Embedded [][]byte    // the content of each of Images, if the source holds it
	Messages []chat.Message
	Objects  []Instance // what it is about, in its first image
}
