package eval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/table"
	"github.com/fovea-vlm/fovea/internal/textfile"
)

// maxImageReference is the length up to which VLMEvalKit's image cell is the index of the row that has the image.
const maxImageReference = 64

// imageColumns are those that may hold a row's images.
var imageColumns = []string{"decoded_image", "image", "images"}

// A picture names an image: one that a table holds under that name, or else a file.
type picture struct {
	name   string
	folder string // that of the file which names it
	path   bool   // the name is the whole path
}

// A cell is the place of an image in a table.
type cell struct {
	file, place string
	index       int // among the row's images
}

type heldImage struct {
	key string
	cell
}

// An album finds the images of questions. The first time that one in a table is read,
// it copies all that are needed into a nameless temporary file.
type album struct {
	finder     source.Finder
	given      string   // the user's folder
	roots      []string // the references
	subfolders []string

	held   map[string]heldImage // by name
	needed map[string]cell      // by key
	unpack func() error
	spool  *os.File
	spans  map[string][2]int64 // each key's offset and length in the spool
}

func newAlbum(ctx context.Context, from Source, subfolders []string) *album {
	a := &album{
		given: from.Images, roots: from.References, subfolders: append([]string{"", "images"}, subfolders...),
		held: map[string]heldImage{}, needed: map[string]cell{}, spans: map[string][2]int64{},
	}
	a.unpack = sync.OnceValue(func() error { return a.fillSpool(ctx) })
	return a
}

// pictures returns a row's images. Its name is the benchmark's for the image, if it has one.
// Other rows can then show an image that this one holds.
func (a *album) pictures(r row, name string) (pictures []picture) {
	inSheet := textfile.Ext(r.file) == ".tsv"
	for i, image := range r.rows(imageColumns...) {
		text, at := image.text(valueColumn), cell{r.file, r.place, i}
		own := fmt.Sprint(r.file, " ", r.place, " ", i)
		switch {
		case inSheet && len(text) <= maxImageReference && !source.IsImageName(text):
			own = fmt.Sprint(r.file, " ", image.ident(valueColumn), " ", i)
		case inSheet && !source.IsImageName(text):
			own = fmt.Sprint(r.file, " ", r.ident("index"), " ", i)
			a.held[own] = heldImage{digest([]byte(text)), at}
		case text == "" && table.IsParquetName(r.file):
			if i == 0 {
				own = cmp.Or(name, own)
			}
			a.held[own] = heldImage{own, at}
		case text == "" || (name != "" && i > 0):
			continue
		default:
			own = cmp.Or(name, text)
		}
		pictures = append(pictures, picture{name: own, folder: filepath.Dir(r.file)})
	}
	if name = cmp.Or(name, r.text("image_path")); pictures == nil && name != "" {
		pictures = []picture{{name: name, folder: filepath.Dir(r.file)}}
	}
	return pictures
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (a *album) image(p picture) Image {
	held, isHeld := a.held[p.name]
	switch {
	case p.path:
		return Image{Key: p.name, Read: func() ([]byte, error) { return os.ReadFile(p.name) }}
	case isHeld:
		a.needed[held.key] = held.cell
		return Image{Key: held.key, Read: func() ([]byte, error) { return a.readHeld(held) }}
	}
	return Image{Key: p.name, Read: func() ([]byte, error) { return a.readFile(p) }}
}

// readFile looks in the user's folder, and then beside the references.
func (a *album) readFile(p picture) ([]byte, error) {
	roots := slices.Compact(slices.Concat(nonBlank(a.given), nonBlank(p.folder), a.roots))
	for _, root := range roots {
		for _, subfolder := range a.subfolders {
			path, problem := a.finder.Find(source.ImageFile{Root: filepath.Join(root, subfolder), Name: p.name})
			if problem == nil {
				return os.ReadFile(path)
			}
			if problem.Reason == source.AmbiguousImage {
				return nil, fmt.Errorf("%s: %s", problem.Reason, problem.Detail)
			}
		}
	}
	return nil, fmt.Errorf("the image %s is not in %s; name its folder with --images", p.name, roots[0])
}

func (a *album) readHeld(held heldImage) ([]byte, error) {
	if err := a.unpack(); err != nil {
		return nil, err
	}
	span := a.spans[held.key]
	if span[1] == 0 {
		return nil, fmt.Errorf("%s: %s: the image is empty, or is not base64", held.file, held.place)
	}
	data := make([]byte, span[1])
	_, err := io.ReadFull(io.NewSectionReader(a.spool, span[0], span[1]), data)
	return data, err
}

func (a *album) fillSpool(ctx context.Context) (err error) {
	if a.spool, err = os.CreateTemp("", "fovea-images-"); err != nil {
		return err
	}
	if err := os.Remove(a.spool.Name()); err != nil {
		return err
	}
	keys, files := map[cell]string{}, map[string]bool{}
	for key, at := range a.needed {
		keys[at], files[at.file] = key, true
	}
	var end int64
	copyImages := func(r table.Row) error {
		for i, image := range (row{}).with(r.Cells).rows(imageColumns...) {
			if key, needed := keys[cell{r.File, r.Place, i}]; needed {
				size, err := a.spool.Write(imageBytes(image))
				if err != nil {
					return err
				}
				a.spans[key], end = [2]int64{end, int64(size)}, end+int64(size)
			}
		}
		return nil
	}
	onlyImages := func(names []string) bool { return slices.Contains(imageColumns, strings.ToLower(names[0])) }
	for file := range files {
		each := table.EachTSV
		if table.IsParquetName(file) {
			each = table.EachParquet
		}
		if err := each(ctx, file, onlyImages, copyImages); err != nil {
			return err
		}
	}
	return nil
}

// imageBytes returns the content of an image cell, or nothing if it has none.
func imageBytes(image row) []byte {
	if data, isBinary := image.cell("bytes", valueColumn).([]byte); isBinary {
		return data
	}
	data, err := base64.StdEncoding.DecodeString(image.text(valueColumn))
	if err != nil {
		return nil
	}
	return data
}

func (a *album) close() error {
	if a.spool == nil {
		return nil
	}
	return a.spool.Close()
}
