package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/fovea-vlm/fovea/chat"
)

// row is an [Example] as Parquet stores it. Every field is nullable, as in files that Arrow
// writes, which Hugging Face datasets requires before it decodes a column as images.
type row struct {
	ID       string        `parquet:"id,optional"`
	Images   []*imageRow   `parquet:"images,list,optional"`
	Messages []*messageRow `parquet:"messages,list,optional"`
	Kind     string        `parquet:"kind,optional,dict"`
	Objects  []*objectRow  `parquet:"objects,list,optional"`

	Source      string `parquet:"source,optional,dict"`
	GeneratedBy string `parquet:"generated_by,optional,dict"`
}

type imageRow struct {
	Bytes []byte `parquet:"bytes,optional,dict"` // the dictionary lets an image's rows share one copy
	Path  string `parquet:"path,optional"`
}

type messageRow struct {
	Role    string     `parquet:"role,optional,dict"`
	Content []*partRow `parquet:"content,list,optional"`
}

type partRow struct {
	Type   string     `parquet:"type,optional,dict"`
	Text   string     `parquet:"text,optional"`
	Box    []*float64 `parquet:"box,list,optional"`
	Object bool       `parquet:"object,optional"`
	Mask   *maskRow   `parquet:"mask,optional"`
}

type objectRow struct {
	Name   string     `parquet:"name,optional,dict"`
	Box    []*float64 `parquet:"box,list,optional"`
	Mask   *maskRow   `parquet:"mask,optional"`
	Ignore *maskRow   `parquet:"ignore,optional"`
}

type maskRow struct {
	Size   []*int64 `parquet:"size,list,optional"` // height, width
	Counts string   `parquet:"counts,optional"`
}

var rowSchema = parquet.SchemaOf(row{})

func toRow(example Example) row {
	r := row{ID: example.ID, Kind: string(example.Kind), Images: []*imageRow{}, Objects: []*objectRow{}}
	r.Source, r.GeneratedBy = example.Source, example.GeneratedBy
	for _, image := range example.Images {
		r.Images = append(r.Images, &imageRow{Bytes: image.Bytes, Path: image.Path})
	}
	for _, message := range example.Messages {
		stored := &messageRow{Role: string(message.Role)}
		for _, part := range message.Content {
			stored.Content = append(stored.Content, &partRow{
				Type: string(part.Type), Text: part.Text, Box: storeBox(part.Box), Object: part.Object, Mask: storeMask(part.Mask),
			})
		}
		r.Messages = append(r.Messages, stored)
	}
	for _, object := range example.Objects {
		r.Objects = append(r.Objects, &objectRow{
			Name: object.Name, Box: storeBox(object.Box), Mask: storeMask(object.Mask), Ignore: storeMask(object.Ignore),
		})
	}
	return r
}

// example converts a stored row, which another program may have written, and checks its values.
func (r row) example() (Example, error) {
	images, imageErr := convertEach(r.Images, "images", (*imageRow).image)
	messages, messageErr := convertEach(r.Messages, "messages", (*messageRow).message)
	objects, objectErr := convertEach(r.Objects, "objects", (*objectRow).object)
	if err := errors.Join(imageErr, messageErr, objectErr); err != nil {
		return Example{}, err
	}
	if len(messages) == 0 {
		return Example{}, errors.New("it has no messages")
	}
	if parts := chat.CountImages(messages); parts != len(images) {
		return Example{}, fmt.Errorf("it has %d image(s) but %d image part(s)", len(images), parts)
	}
	return Example{ID: r.ID, Images: images, Messages: messages, Kind: Kind(r.Kind), Objects: objects, Source: r.Source, GeneratedBy: r.GeneratedBy}, nil
}

func convertEach[From, To any](list []*From, column string, convert func(*From) (To, error)) ([]To, error) {
	var converted []To
	for i, stored := range list {
		if stored == nil {
			return nil, fmt.Errorf("%s[%d] is null", column, i)
		}
		value, err := convert(stored)
		if err != nil {
			return nil, fmt.Errorf("%s[%d]: %w", column, i, err)
		}
		converted = append(converted, value)
	}
	return converted, nil
}

func (r *imageRow) image() (Image, error) {
	if len(r.Bytes) > 0 {
		return Image{Bytes: r.Bytes, Path: r.Path}, nil
	}
	if r.Path == "" {
		return Image{}, errors.New("it has neither bytes nor a path")
	}
	return Image{Path: r.Path}, nil
}

func (r *messageRow) message() (chat.Message, error) {
	role := chat.Role(r.Role)
	if role != chat.System && role != chat.User && role != chat.Assistant {
		return chat.Message{}, fmt.Errorf("unknown role %q", role)
	}
	content, err := convertEach(r.Content, "content", (*partRow).part)
	return chat.Message{Role: role, Content: content}, err
}

func (r *partRow) part() (chat.Part, error) {
	part := chat.Part{Type: chat.PartType(r.Type), Text: r.Text, Object: r.Object}
	if part.Type != chat.TextPart && part.Type != chat.ImagePart {
		return chat.Part{}, fmt.Errorf("unknown type %q", part.Type)
	}
	if part.Type == chat.TextPart && (r.Object || r.Mask != nil) {
		return chat.Part{}, errors.New("only an image part can be an object or have a mask")
	}
	var boxErr, maskErr error
	part.Box, boxErr = readBox(r.Box)
	part.Mask, maskErr = r.Mask.read("mask")
	return part, cmp.Or(boxErr, maskErr)
}

func (r *objectRow) object() (Object, error) {
	box, boxErr := readBox(r.Box)
	mask, maskErr := r.Mask.read("mask")
	ignore, ignoreErr := r.Ignore.read("ignore mask")
	if mask != nil && ignore != nil && (mask.Height != ignore.Height || mask.Width != ignore.Width) {
		return Object{}, errors.New("its mask and its ignore mask differ in size")
	}
	return Object{Name: r.Name, Box: box, Mask: mask, Ignore: ignore}, cmp.Or(boxErr, maskErr, ignoreErr)
}

func storeBox(box *Box) []*float64 {
	if box == nil {
		return nil
	}
	return []*float64{&box.X0, &box.Y0, &box.X1, &box.Y1}
}

func readBox(corners []*float64) (*Box, error) {
	if len(corners) == 0 {
		return nil, nil
	}
	if len(corners) != 4 || slices.Contains(corners, nil) {
		return nil, errors.New("its box is not four numbers")
	}
	box := Box{X0: *corners[0], Y0: *corners[1], X1: *corners[2], Y1: *corners[3]}
	if !(box.Width() >= 0 && box.Height() >= 0) || math.IsInf(box.Width()+box.Height(), 0) {
		return nil, fmt.Errorf("its box %v is not finite, or not in the order x0, y0, x1, y1", box)
	}
	return &box, nil
}

func storeMask(mask *Mask) *maskRow {
	if mask == nil {
		return nil
	}
	return &maskRow{Size: []*int64{new(int64(mask.Height)), new(int64(mask.Width))}, Counts: mask.Counts}
}

func (r *maskRow) read(name string) (*Mask, error) {
	if r == nil {
		return nil, nil
	}
	if len(r.Size) != 2 || slices.Contains(r.Size, nil) {
		return nil, fmt.Errorf("its %s's size is not two numbers", name)
	}
	mask := Mask{Height: int(*r.Size[0]), Width: int(*r.Size[1]), Counts: r.Counts}
	if err := mask.Check(); err != nil {
		return nil, fmt.Errorf("its %s: %w", name, err)
	}
	return &mask, nil
}
