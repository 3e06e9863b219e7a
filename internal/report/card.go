package report

import (
	"cmp"
	"fmt"
	"image"
	"slices"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/geom"
)

const (
	cardSide   = 520 // the longer side of a card's photo as it is stored
	detailSide = 200 // and of a close-up or a loupe

	cardRing   = 0.05 // a card is small, so its rings take a larger share of it
	loupeReach = 1.5  // around a ringed object, in its own long sides
	mostLoupes = 3
)

// A card is what the template shows of a row.
type card struct {
	dataset.Entry
	Shots  []*shot // one for each distinct image
	Turns  []turn
	Absent []string
}

type turn struct {
	Role    chat.Role
	Phrases []phrase
}

// A phrase is a part of a turn: plain text, the spelling of a box, or the name of a picture.
type phrase struct {
	Text  string
	Style string // "", "spelled" or "picture"
}

// A shot is one image of a row, with all that the row draws on it and cuts from it.
type shot struct {
	Whole   *figure
	Details []*figure
	Fault   error // why there are no figures

	source dataset.Image
	cuts   []cut
	// Only a row's first image has these.
	objects []dataset.Object
	spelled []geom.Box
}

// A cut is an image part that shows less than its whole image.
type cut struct {
	chat.Part
	name string
}

func newCard(row dataset.Entry) *card {
	c := &card{Entry: row}
	var spelled []geom.Box
	shots, images, named := map[dataset.ImageKey]*shot{}, row.Images, map[string]int{}
	for _, message := range row.Messages {
		t := turn{Role: message.Role}
		for _, part := range message.Content {
			p := phrase{Text: part.Text}
			if part.Type == chat.ImagePart {
				key := images[0].Key()
				if shots[key] == nil {
					shots[key] = &shot{source: images[0]}
					c.Shots = append(c.Shots, shots[key])
				}
				p, images = phrase{shots[key].addPart(part, named), "picture"}, images[1:]
			} else if part.Box != nil {
				p.Style, spelled = "spelled", append(spelled, *part.Box)
			}
			t.Phrases = append(t.Phrases, p)
		}
		c.Turns = append(c.Turns, t)
	}
	for _, object := range row.Objects {
		if object.Bounds() == nil {
			c.Absent = append(c.Absent, object.Name)
		}
	}
	if len(c.Shots) > 0 {
		c.Shots[0].objects, c.Shots[0].spelled = row.Objects, spelled
	}
	return c
}

// addPart returns what the card calls an image part. Named counts the uses of each name.
func (s *shot) addPart(part chat.Part, named map[string]int) string {
	name, whole := "crop", part.Box == nil && part.Mask == nil
	if whole {
		name = "image"
	} else if part.Object {
		name = "close-up"
	}
	if named[name]++; named[name] > 1 {
		name = fmt.Sprint(name, " ", named[name])
	}
	if !whole {
		s.cuts = append(s.cuts, cut{part, name})
	}
	return name
}

func (s *shot) draw(img image.Image, stored *figure) {
	s.Whole = stored.share(stored.View, "The whole image")
	s.mark(s.Whole)
	for _, c := range s.cuts {
		s.drawCut(img, c)
	}
	ringed := s.pointOutObjects()
	if slices.ContainsFunc(s.cuts, func(c cut) bool { return c.Object }) {
		return // the close-ups show them already
	}
	for _, box := range ringed[:min(len(ringed), mostLoupes)] {
		x, y := box.Center()
		reach := loupeReach * max(box.Width(), box.Height(), 4)
		loupe := newFigure(img, geom.Sized(x, y, 0, 0).Grow(reach, reach), nil, detailSide)
		loupe.Description, loupe.Caption = "A small object, enlarged", sizeOf(box)
		s.mark(loupe)
		s.Details = append(s.Details, loupe)
	}
}

// drawCut shows a close-up just as the model sees it, and a crop with the marks that fall in it.
func (s *shot) drawCut(img image.Image, c cut) {
	view := *cmp.Or(c.Box, &s.Whole.View)
	var f *figure
	if c.Object {
		f = newFigure(img, view, c.Mask, detailSide)
	} else {
		f = newFigure(img, view, c.Mask, smallSide)
		s.mark(f)
		s.Whole.Regions = append(s.Whole.Regions, view)
	}
	f.Description, f.Caption = "The "+c.name+", as the model sees it", c.name
	s.Details = append(s.Details, f)
}

func (s *shot) mark(f *figure) {
	f.Spelled = s.spelled
	for _, object := range s.objects {
		if object.Box != nil {
			f.Boxes = append(f.Boxes, *object.Box)
		}
		f.addMask(object.Mask)
		f.Ignored = f.appendOutline(f.Ignored, object.Ignore)
	}
}

// pointOutObjects labels the first object of each name, and returns those that are small enough for a ring.
func (s *shot) pointOutObjects() (ringed []geom.Box) {
	labelled := map[string]bool{}
	for _, object := range s.objects {
		box, label := object.Bounds(), object.Name
		if box == nil {
			continue
		}
		if labelled[object.Name] {
			label = ""
		}
		if labelled[object.Name] = true; s.Whole.pointOutWith(cardRing, *box, label) {
			ringed = append(ringed, *box)
		}
	}
	return ringed
}
