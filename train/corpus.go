package train

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/picture"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/progress"
	"github.com/fovea-vlm/fovea/internal/prompt"
)

// A corpus is a run's rows, checked before step 1. It holds their text, and leaves images on disk.
type corpus struct {
	train, val []*sample
	photos     []*photo
	known      map[string]*photo // by path, or by content if embedded
	spool      spool
}

// A sample is one row.
type sample struct {
	origin   string // its dataset and split
	id       string
	messages []chat.Message
	photos   []*photo
	targets  int // supervised tokens
	fault    error
}

// A photo is an image file that rows refer to.
type photo struct {
	name   string // for messages
	read   func() ([]byte, error)
	digest [sha256.Size]byte
	grid   prompt.Grid
	fault  error
}

func (s *sample) String() string { return fmt.Sprintf("%s, row %q", s.origin, s.id) }

// scene is equal for samples that show the same images, and empty for those with none.
func (s *sample) scene() string {
	var digests strings.Builder
	for _, p := range s.photos {
		digests.Write(p.digest[:])
	}
	return digests.String()
}

func (s *sample) render(prompts *prompt.Builder) (prompt.Prompt, error) {
	grids := make([]prompt.Grid, len(s.photos))
	for i, p := range s.photos {
		grids[i] = p.grid
	}
	return prompts.Training(s.messages, grids)
}

func (p *photo) tiles() int { return p.grid.Rows*p.grid.Cols + 1 }

// read loads the datasets, decodes every image and renders every row. It reports all bad rows together.
func (c *corpus) read(ctx context.Context, config Config, m *model.Model, log io.Writer) error {
	c.known = map[string]*photo{}
	for _, dir := range config.Data {
		if err := c.readDataset(dir, config, m, log); err != nil {
			return err
		}
	}
	all := slices.Concat(c.train, c.val)
	checkPhoto := func(_ int, p *photo) { p.fault = p.check(m.Preprocessor) }
	if err := progress.ForEach(ctx, log, "Checking images", c.photos, checkPhoto); err != nil {
		return err
	}
	checkSample := func(_ int, s *sample) { s.fault = s.check(m.Prompts, config.MaxLength) }
	if err := progress.ForEach(ctx, log, "Checking rows", all, checkSample); err != nil {
		return err
	}

	var faults []error
	for _, s := range all {
		if s.fault != nil {
			faults = append(faults, fmt.Errorf("%v: %w", s, s.fault))
		}
	}
	if report := problems.Report(fmt.Sprintf("%d of %d rows are bad", len(faults), len(all)), faults); report != nil {
		if !config.SkipInvalid && errors.Is(errors.Join(faults...), fs.ErrNotExist) {
			return fmt.Errorf("%w\nIf the images have moved, name their folder with --images. --skip-invalid leaves bad rows out", report)
		} else if !config.SkipInvalid {
			return fmt.Errorf("%w\nFix them, or leave them out with --skip-invalid", report)
		}
		fmt.Fprintf(log, "%v\nThey are left out.\n", report)
	}
	bad := func(s *sample) bool { return s.fault != nil }
	c.train, c.val = slices.DeleteFunc(c.train, bad), slices.DeleteFunc(c.val, bad)
	if len(c.train) == 0 {
		return fmt.Errorf("there are no rows to train on in %s", strings.Join(config.Data, ", "))
	}
	c.dropSeen(log)
	return nil
}

func (c *corpus) readDataset(dir string, config Config, m *model.Model, log io.Writer) error {
	d, err := dataset.Open(dir)
	if err != nil {
		return err
	}
	if config.Images != "" {
		d.MoveImages(config.Images)
	}
	if size := d.Manifest.EncoderSize; size != 0 && size != m.Preprocessor.Size {
		fmt.Fprintf(log, "Note: %s calls objects tiny at %d pixels, and this model sees %d. Build it with --encoder-size %[3]d to match.\n",
			dir, size, m.Preprocessor.Size)
	}
	if c.train, err = c.appendRows(c.train, d, dataset.Train); err != nil {
		return err
	}
	c.val, err = c.appendRows(c.val, d, dataset.Val)
	return err
}

func (c *corpus) appendRows(samples []*sample, d *dataset.Dataset, split dataset.Split) ([]*sample, error) {
	origin := filepath.Join(d.Dir, string(split))
	for row, err := range d.Rows(split) {
		if err != nil {
			return nil, err
		}
		s := &sample{origin: origin, id: row.ID, messages: row.Messages}
		for _, img := range row.Images {
			p, err := c.photoOf(img)
			if err != nil {
				return nil, err
			}
			s.photos = append(s.photos, p)
		}
		samples = append(samples, s)
	}
	return samples, nil
}

// photoOf returns the one photo for an image.
func (c *corpus) photoOf(img dataset.Image) (p *photo, err error) {
	key, embedded := img.Path, len(img.Bytes) > 0
	if embedded {
		key = fmt.Sprintf("%x", sha256.Sum256(img.Bytes))
	}
	if known := c.known[key]; known != nil {
		return known, nil
	}
	p = &photo{name: img.Path, read: dataset.Image{Path: img.Path}.Read}
	if embedded {
		p.read, err = c.spool.add(img.Bytes)
	}
	c.known[key], c.photos = p, append(c.photos, p)
	return p, err
}

func (p *photo) check(preprocessor picture.Preprocessor) error {
	data, err := p.read()
	if err != nil {
		return err
	}
	header, err := picture.Check(data)
	if err != nil {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	p.digest = sha256.Sum256(data)
	p.grid.Rows, p.grid.Cols = preprocessor.Grid(header.Width, header.Height)
	return nil
}

func (s *sample) check(prompts *prompt.Builder, maxLength int) error {
	var faults []error
	for _, p := range s.photos {
		faults = append(faults, p.fault)
	}
	if err := errors.Join(faults...); err != nil {
		return err
	}
	rendered, err := s.render(prompts)
	if err != nil {
		return err
	}
	if len(rendered.IDs) > maxLength {
		return fmt.Errorf("too long: it has %d tokens with its images, and max_length is %d", len(rendered.IDs), maxLength)
	}
	for _, span := range rendered.Supervised {
		s.targets += span.End - span.Start
	}
	return nil
}

// dropSeen removes validation rows whose images are trained on, as can happen when datasets are mixed.
func (c *corpus) dropSeen(log io.Writer) {
	trained := map[[sha256.Size]byte]bool{}
	for _, s := range c.train {
		for _, p := range s.photos {
			trained[p.digest] = true
		}
	}
	before := len(c.val)
	c.val = slices.DeleteFunc(c.val, func(s *sample) bool {
		return slices.ContainsFunc(s.photos, func(p *photo) bool { return trained[p.digest] })
	})
	if len(c.val) < before {
		fmt.Fprintf(log, "%d validation rows are left out, because their images are also trained on.\n", before-len(c.val))
	}
}

// digest identifies the training rows, their order and their images' content.
func (c *corpus) digest() (string, error) {
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	for _, s := range c.train {
		if err := encoder.Encode([]any{s.messages, []byte(s.scene())}); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
