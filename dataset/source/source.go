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
	"slices"
	"strings"
)

var imageReaders = map[string]func(in *input) ([]Image, error){
	"ade20k":       readADE20K,
	"coco":         readCOCO,
	"coco-stuff":   readCOCOStuff,
	"cos":          readChainOfSpot,
	"gqa":          readGQA,
	"lvis":         readCOCO,
	"paco":         readCOCO,
	"partimagenet": readCOCO,
	"pascal-part":  readCOCO,
	"muse":         readMUSE,
	"reasonseg":    readReasonSeg,
	"refclef":      readRefCOCO,
	"refcoco":      readRefCOCO,
	"refcoco+":     readRefCOCO,
	"refcocog":     readRefCOCO,
	"seal":         readSEALImages,
	"vaw":          readVAW,
	"vg":           readGenome,
	"voc":          readVOC,
	"vqav2":        readVQA,
	"yolo":         readYOLO,
}

var conversationReaders = map[string]func(in *input, visit func(Conversation) error) error{
	"llava":    readLLaVA,
	"parquet":  readParquet,
	"seal":     readSEAL,
	"sharegpt": readShareGPT,
}

// Formats lists those that give conversations, or else those that give images.
func Formats(conversations bool) []string {
	known := slices.Collect(maps.Keys(conversationReaders))
	if !conversations {
		known = slices.AppendSeq(known, maps.Keys(imageReaders))
	}
	slices.Sort(known)
	return slices.Compact(known)
}

// Check returns an error unless the source's format is among [Formats].
func (s Spec) Check(conversations bool) error {
	if known := Formats(conversations); !slices.Contains(known, s.Format) {
		return fmt.Errorf("cannot use source format %q here; choose from: %s", s.Format, strings.Join(known, ", "))
	}
	return nil
}

// ReadImages reads the source as annotated images, with progress to log, which may be nil.
func (s Spec) ReadImages(ctx context.Context, log io.Writer) ([]Image, []Problem, error) {
	if err := s.Check(false); err != nil {
		return nil, nil, err
	}
	in, read := &input{Spec: s, ctx: ctx, log: log}, imageReaders[s.Format]
	if read == nil {
		read = readAsQueries
	}
	images, err := read(in)
	return images, in.problems, err
}

// EachConversation streams the source's sound conversations. An error from visit ends the stream.
func (s Spec) EachConversation(ctx context.Context, visit func(Conversation) error) ([]Problem, error) {
	if err := s.Check(true); err != nil {
		return nil, err
	}
	in := &input{Spec: s, ctx: ctx}
	err := conversationReaders[s.Format](in, visit)
	return in.problems, err
}

// ReadImages reads several sources of annotated images.
func ReadImages(ctx context.Context, specs ...Spec) (images []Image, problems []Problem, err error) {
	for _, spec := range specs {
		good, bad, err := spec.ReadImages(ctx, nil)
		if err != nil {
			return nil, nil, err
		}
		images, problems = append(images, good...), append(problems, bad...)
	}
	return images, problems, nil
}

// ReadConversations reads several sources of conversations into memory.
func ReadConversations(ctx context.Context, specs ...Spec) (conversations []Conversation, problems []Problem, err error) {
	for _, spec := range specs {
		bad, err := spec.EachConversation(ctx, func(c Conversation) error {
			conversations = append(conversations, c)
			return nil
		})
		if err != nil {
			return nil, nil, err
		}
		problems = append(problems, bad...)
	}
	return conversations, problems, nil
}
