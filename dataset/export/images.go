package export

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// An imageStore names images for a loader, and makes a file of each that needs one, on all cores.
// Those are named by their content, so a new export never spoils an earlier one.
type imageStore struct {
	root, folder string // the loader's folder, and that of new files
	written      map[string]bool
	workers      *errgroup.Group
	ctx          context.Context // ends when a file cannot be written
}

func newImageStore(ctx context.Context, manifest dataset.Manifest, options Options) (*imageStore, error) {
	root, rootErr := filepath.Abs(cmp.Or(options.Images, manifest.ImageRoot))
	folder, folderErr := filepath.Abs(strings.TrimSuffix(options.Out, filepath.Ext(options.Out)) + "-images")
	if manifest.EmbedImages {
		root = folder
	}
	s := &imageStore{root: root, folder: folder, written: map[string]bool{}}
	s.workers, s.ctx = errgroup.WithContext(ctx)
	s.workers.SetLimit(runtime.GOMAXPROCS(0))
	return s, cmp.Or(rootErr, folderErr)
}

func (s *imageStore) wait() error { return s.workers.Wait() }

// name returns the name of the file that shows an image part, and the source pixels that it covers.
// A file outside the loader's folder has an absolute name, which os.path.join leaves as it is.
func (s *imageStore) name(source dataset.Image, part chat.Part) (name string, view image.Rectangle, err error) {
	header, err := measure(source)
	if err != nil {
		return "", view, err
	}
	if m := part.Mask; m != nil && (m.Width != header.Width || m.Height != header.Height) {
		return "", view, fmt.Errorf("a mask is %dx%d, and its image is %dx%d", m.Width, m.Height, header.Width, header.Height)
	}
	whole := image.Rect(0, 0, header.Width, header.Height)
	if view = whole; part.Box != nil {
		view = part.Box.Pixels(whole)
	}
	name = source.Path
	// The loaders do not turn an image as its EXIF says.
	if redraw := view != whole || part.Mask != nil || header.Orientation > 1; redraw || len(source.Bytes) > 0 {
		name, err = s.add(source, part, view, redraw)
	}
	if relative, err := filepath.Rel(s.root, name); err == nil && filepath.IsLocal(relative) {
		name = relative
	}
	return name, view, err
}

func measure(source dataset.Image) (picture.Header, error) {
	if len(source.Bytes) > 0 {
		return picture.Measure(source.Bytes)
	}
	header, err := picture.MeasureFile(source.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s: %w", source.Path, err)
	}
	return header, err
}

// add returns the path of a new file, which is there once wait returns.
func (s *imageStore) add(source dataset.Image, part chat.Part, view image.Rectangle, redraw bool) (string, error) {
	content, err := source.Read()
	if err != nil {
		return "", err
	}
	extension, known := strings.CutPrefix(http.DetectContentType(content), "image/")
	if redraw = redraw || !known; redraw {
		extension = "png"
	}
	digest := sha256.Sum256(fmt.Append(nil, sha256.Sum256(content), view, part.Mask))
	path := filepath.Join(s.folder, fmt.Sprintf("%x.%s", digest[:12], extension))
	if s.written[path] {
		return path, nil
	}
	s.written[path] = true
	s.workers.Go(func() (err error) {
		if redraw {
			if content, err = draw(content, part); err != nil {
				return fmt.Errorf("%s: %w", cmp.Or(source.Path, "an embedded image"), err)
			}
		}
		return cmp.Or(os.MkdirAll(s.folder, 0o777), renameio.WriteFile(path, content, 0o666, renameio.WithTempDir(s.folder)))
	})
	return path, nil
}

// draw returns what an image part shows, as a PNG.
func draw(content []byte, part chat.Part) ([]byte, error) {
	pixels, err := picture.Decode(content)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, picture.Cut(pixels, part.Box, part.Mask))
	return file.Bytes(), err
}
