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

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/problems"
	"github.com/fovea-vlm/fovea/internal/progress"
)

// A corpus is a run's rows, checked before step 1. It holds their text, and leaves images on disk.
type corpus struct {
	train, val []*sample
	photos     []*photo
	known      map[string]*photo // by path, or by content if embedded
	spool      spool
}

// read loads the datasets, decodes every image and renders every row. It reports all bad rows together.
func (c *corpus) read(ctx context.Context, config Config, m *model.Variant, log io.Writer) error {
	c.known = map[string]*photo{}
	for _, dir := range config.Data {
		if err := c.readDataset(dir, config, m, log); err != nil {
			return err
		}
	}
	if config.Role == Align && m.HasResampler() {
		c.train, c.val = withCloseUps(c.train, config.ProjectorLR > 0), withCloseUps(c.val, config.ProjectorLR > 0)
	}
	all := slices.Concat(c.train, c.val)
	checkPhoto := func(_ int, p *photo) { p.fault = p.check() }
	if err := progress.ForEach(ctx, log, "Checking images", c.photos, checkPhoto); err != nil {
		return err
	}
	checkSample := func(_ int, s *sample) { s.fault = s.check(m, config.MaxLength) }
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
	return c.checkSuits(config, log)
}

// withCloseUps has each row teach the resampler, and also the projector if that is trained.
func withCloseUps(samples []*sample, keepPlain bool) (all []*sample) {
	for _, s := range samples {
		if keepPlain {
			all = append(all, s)
		}
		all = append(all, s.asCloseUp())
	}
	return all
}

// checkSuits speaks up about data that seems meant for another role.
func (c *corpus) checkSuits(config Config, log io.Writer) error {
	data := strings.Join(config.Data, ", ")
	lacks := func(wanted func(*sample) bool) bool { return !slices.ContainsFunc(c.train, wanted) }
	switch {
	case config.Role == Seg && count(c.train).masks == 0:
		return fmt.Errorf("no row in %s has a mask: make the data with 'fovea dataset build seg'", data)
	case config.Role == Proposal && lacks(func(s *sample) bool { return len(s.boxes()) > 0 }):
		fmt.Fprintf(log, "Note: no answer in %s has a box. 'fovea dataset build proposal' makes such data.\n", data)
	case config.Role == Switch && lacks((*sample).refuses):
		fmt.Fprintf(log, "Note: no answer in %s is a refusal. 'fovea dataset build switch' makes such data.\n", data)
	}
	return nil
}

func (c *corpus) readDataset(dir string, config Config, m *model.Variant, log io.Writer) error {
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
	if c.train, err = c.appendRows(c.train, d, dataset.Train, config.Role); err != nil {
		return err
	}
	c.val, err = c.appendRows(c.val, d, dataset.Val, config.Role)
	return err
}

func (c *corpus) appendRows(samples []*sample, d *dataset.Dataset, split dataset.Split, role Role) ([]*sample, error) {
	origin := filepath.Join(d.Dir, string(split))
	for row, err := range d.Rows(split) {
		if err != nil {
			return nil, err
		}
		s := &sample{origin: origin, id: row.ID, kind: row.Kind, messages: row.Messages}
		if role == Seg && row.Kind != dataset.Evidence {
			s.outlined = slices.DeleteFunc(row.Objects, func(o dataset.Object) bool { return o.Mask == nil })
		}
		if role == Align && len(row.Images) == 0 { // nothing that align trains would see it
			continue
		}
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
		images := []byte{}
		for _, p := range s.photos {
			images = append(images, p.digest[:]...)
		}
		row := []any{s.messages, images}
		if len(s.outlined) > 0 {
			row = append(row, s.outlined)
		}
		if err := encoder.Encode(row); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
