package train

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/protocol"
)

// A sample is one row.
type sample struct {
	origin   string // its dataset and split
	id       string
	kind     dataset.Kind
	messages []chat.Message
	photos   []*photo         // one for each image part
	outlined []dataset.Object // the targets of its [SEG] tokens, in order

	// Set by check.
	views           []view
	tokens, targets int // in all, and supervised
	fault           error
}

// A photo is an image file that rows refer to.
type photo struct {
	name   string // for messages
	read   func() ([]byte, error)
	digest [sha256.Size]byte
	size   image.Point
	fault  error
}

// A view is what an image part shows of a photo.
type view struct {
	model.View
	photo  *photo
	digest [sha256.Size]byte // of its pixels
}

func newView(shown model.View, p *photo) view {
	if shown.Whole() {
		return view{shown, p, p.digest}
	}
	return view{shown, p, sha256.Sum256(fmt.Append(nil, p.digest, shown.Rect, shown.Mask))}
}

func (v view) sameAs(other view) bool { return v.digest == other.digest && v.CloseUp == other.CloseUp }

func (s *sample) String() string { return fmt.Sprintf("%s, row %q", s.origin, s.id) }

// scene is equal for samples that show the same views, close-ups aside, and empty for those with none.
func (s *sample) scene() string {
	var digests strings.Builder
	for i, v := range s.views {
		if i == 0 || !v.CloseUp {
			digests.Write(v.digest[:])
		}
	}
	return digests.String()
}

// layout returns the row's first messages as the prompt builder takes them.
func (s *sample) layout(v *model.Variant, messages int) ([]chat.Message, []prompt.Grid) {
	shown := make([]model.View, chat.CountImages(s.messages[:messages]))
	for i := range shown {
		shown[i] = s.views[i].View
	}
	return v.Layout(s.messages[:messages], shown)
}

// firstAnswer returns the index of the assistant's first message.
func (s *sample) firstAnswer() int {
	return slices.IndexFunc(s.messages, func(m chat.Message) bool { return m.Role == chat.Assistant })
}

// refuses reports whether the first answer is a refusal.
func (s *sample) refuses() bool {
	_, isRefusal := protocol.ParseRefusal(s.messages[s.firstAnswer()].Text())
	return isRefusal
}

// boxes returns those of the first answer.
func (s *sample) boxes() (boxes []chat.Box) {
	for _, part := range s.messages[s.firstAnswer()].Content {
		if part.Box != nil {
			boxes = append(boxes, *part.Box)
		}
	}
	return boxes
}

// asCloseUp returns a copy whose images go through the resampler.
func (s sample) asCloseUp() *sample {
	s.messages = slices.Clone(s.messages)
	for i := range s.messages {
		parts := slices.Clone(s.messages[i].Content)
		for j := range parts {
			parts[j].Object = parts[j].Type == chat.ImagePart
		}
		s.messages[i].Content = parts
	}
	return &s
}

func (p *photo) check() error {
	data, err := p.read()
	if err != nil {
		return err
	}
	header, err := picture.Check(data)
	if err != nil {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	p.digest, p.size = sha256.Sum256(data), image.Pt(header.Width, header.Height)
	return nil
}

func (p *photo) decode() (image.Image, error) {
	data, err := p.read()
	if err != nil {
		return nil, err
	}
	if sha256.Sum256(data) != p.digest {
		return nil, fmt.Errorf("%s has changed since the run began", p.name)
	}
	img, err := picture.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	return img, nil
}

func (s *sample) check(v *model.Variant, maxLength int) error {
	if err := s.findViews(); err != nil {
		return err
	}
	rendered, err := v.Prompts.Training(s.layout(v, len(s.messages)))
	if err != nil {
		return err
	}
	if len(rendered.IDs) > maxLength && s.dropCloseUp() {
		return s.check(v, maxLength)
	} else if len(rendered.IDs) > maxLength {
		return fmt.Errorf("too long: it has %d tokens with its images, and max_length is %d", len(rendered.IDs), maxLength)
	}
	s.tokens = len(rendered.IDs)
	maskTokens := 0
	for at := range prompt.Indices(rendered.Supervised) {
		if s.targets++; v.Masks != nil && rendered.IDs[at] == v.Masks.Token {
			maskTokens++
		}
	}
	return s.checkMasks(maskTokens)
}

// dropCloseUp shortens a row of evidence as FAST shortens its own prompt, and reports whether it could.
func (s *sample) dropCloseUp() (dropped bool) {
	if s.kind != dataset.Evidence || len(s.messages) != 2 {
		return false
	}
	if s.messages[0], dropped = protocol.DropCloseUp(s.messages[0]); dropped {
		s.photos, s.views = s.photos[:len(s.photos)-1], nil
	}
	return dropped
}

func (s *sample) findViews() error {
	var faults []error
	var sizes []image.Point
	for _, p := range s.photos {
		faults, sizes = append(faults, p.fault), append(sizes, p.size)
	}
	if err := errors.Join(slices.Compact(faults)...); err != nil {
		return err
	}
	views, err := model.Views(s.messages, sizes)
	for i, shown := range views {
		s.views = append(s.views, newView(shown, s.photos[i]))
	}
	return err
}

func (s *sample) checkMasks(tokens int) error {
	switch {
	case tokens != len(s.outlined):
		return fmt.Errorf("its answers have %d %s for %d masks", tokens, protocol.SegToken, len(s.outlined))
	case tokens > 0 && len(s.views) == 0:
		return errors.New("it has masks and no image")
	}
	var faults []error
	for _, object := range s.outlined {
		faults = append(faults, s.views[0].CheckMask(object.Mask), s.views[0].CheckMask(object.Ignore))
	}
	return errors.Join(faults...)
}
