package report

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"io"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// Gallery is a sample of a dataset's rows.
type Gallery struct {
	Name     string
	Sections []Section
}

// Section is the sample of one kind of row.
type Section struct {
	Kind  dataset.Kind
	Total int // the rows that it was drawn from
	Rows  []dataset.Entry
}

// Shown returns the number of rows on the page.
func (g Gallery) Shown() (rows int) {
	for _, section := range g.Sections {
		rows += len(section.Rows)
	}
	return rows
}

// galleryStory is what the template shows of a gallery.
type galleryStory struct {
	Shelves []shelf
	Photos  []*photo
}

// A shelf is what the template shows of a section.
type shelf struct {
	Title string
	Total int
	Cards []*card
}

// A photo is an image that some cards show.
type photo struct {
	Stored *figure // nil if it cannot be read
	source dataset.Image
	shots  []*shot
}

// Write draws the rows' images on all cores, and writes the page. Progress goes to log, which may be nil.
func (g Gallery) Write(ctx context.Context, w, log io.Writer) error {
	var story galleryStory
	photos, total := map[dataset.ImageKey]*photo{}, 0
	for _, section := range g.Sections {
		s := shelf{Title: cmp.Or(string(section.Kind), "conversations"), Total: section.Total}
		for _, row := range section.Rows {
			c := newCard(row)
			for _, shot := range c.Shots {
				key := shot.source.Key()
				if photos[key] == nil {
					photos[key] = &photo{source: shot.source}
					story.Photos = append(story.Photos, photos[key])
				}
				photos[key].shots = append(photos[key].shots, shot)
			}
			s.Cards = append(s.Cards, c)
		}
		story.Shelves, total = append(story.Shelves, s), total+section.Total
	}
	if err := progress.ForEach(ctx, log, "Drawing images", story.Photos, func(i int, p *photo) { p.draw(fmt.Sprint("photo-", i+1)) }); err != nil {
		return err
	}
	headline := fmt.Sprintf("%s of %s rows", comma(g.Shown()), comma(total))
	return page{Method: "dataset", Question: g.Name, Answer: headline, Story: story}.write(w, layoutOf("gallery"))
}

// draw makes every figure of the photo at once, so that its pixels need not be kept.
func (p *photo) draw(name string) {
	img, err := p.decode()
	if err == nil {
		p.Stored = storedPhoto(img, name, cardSide)
	}
	for _, shot := range p.shots {
		if shot.Fault = err; err == nil {
			shot.draw(img, p.Stored)
		}
	}
}

func (p *photo) decode() (image.Image, error) {
	if len(p.source.Bytes) > 0 {
		return picture.Decode(p.source.Bytes)
	}
	return picture.Open(p.source.Path)
}
