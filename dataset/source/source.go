// Package source reads outside formats into two common records: annotated images, which the
// dataset builders ask questions about, and conversations, which are imported as they are.
//
// A reader fails only when a whole file is unusable. A bad record becomes a [Problem], so that
// one run can list them all. To add a format, write its reader and list it in one of the tables below.
package source

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/geom"
)

var (
	annotationReaders   = map[string]reader[Image]{"coco": readCOCO}
	conversationReaders = map[string]reader[Conversation]{"llava": readLLaVA}
)

// A reader parses the text of one file, whose name it puts in each record's [Origin].
type reader[T any] func(text io.Reader, file string) ([]T, []Problem, error)

// Spec names a file and its format.
type Spec struct {
	Format string `json:"format"`
	Path   string `json:"path"`
}

// ParseSpec parses FORMAT=PATH.
func ParseSpec(text string) (Spec, error) {
	format, path, _ := strings.Cut(text, "=")
	if format == "" || path == "" {
		return Spec{}, fmt.Errorf("source %q is not FORMAT=PATH, such as coco=instances.json or llava=chat.json", text)
	}
	return Spec{Format: strings.ToLower(format), Path: path}, nil
}

// Origin says where a record came from.
type Origin struct {
	File   string
	Record string // such as "images[3]" or "line 7"
}

// ImageFile names an image within the folder of images.
type ImageFile struct {
	Name   string
	Folder string // a subfolder to try when the image is not directly in the folder
}

// Image is an image with its annotated objects.
type Image struct {
	Origin
	ImageFile
	Width, Height int
	Instances     []Instance
	// Exhaustive holds the classes whose every instance is listed. Only these can be called
	// absent or be counted. Images may share the map.
	Exhaustive map[string]bool
}

// Instance is one annotated object, or one crowd of them.
type Instance struct {
	Class   string
	Box     geom.Box // in pixels, within the image
	Crowd   bool
	Outline Outline
}

// Conversation is a dialogue about any number of images.
type Conversation struct {
	Origin
	ID       string // may be empty or repeated
	Images   []ImageFile
	Messages []chat.Message
}

// ReadImages reads files of annotated images.
func ReadImages(ctx context.Context, specs ...Spec) ([]Image, []Problem, error) {
	return readAll(ctx, annotationReaders, specs)
}

// ReadConversations reads files of conversations.
func ReadConversations(ctx context.Context, specs ...Spec) ([]Conversation, []Problem, error) {
	return readAll(ctx, conversationReaders, specs)
}

func readAll[T any](ctx context.Context, readers map[string]reader[T], specs []Spec) ([]T, []Problem, error) {
	for _, spec := range specs {
		if readers[spec.Format] == nil {
			known := strings.Join(slices.Sorted(maps.Keys(readers)), ", ")
			return nil, nil, fmt.Errorf("cannot use source format %q here; choose from: %s", spec.Format, known)
		}
	}
	var records []T
	var problems []Problem
	for _, spec := range specs {
		good, bad, err := readFile(ctx, readers[spec.Format], spec.Path)
		if err != nil {
			return nil, nil, err
		}
		records, problems = append(records, good...), append(problems, bad...)
	}
	return records, problems, nil
}

func readFile[T any](ctx context.Context, read reader[T], path string) ([]T, []Problem, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	// Closing the file is what interrupts a long read.
	defer context.AfterFunc(ctx, func() { file.Close() })()

	records, problems, err := read(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), path)
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return records, problems, nil
}
