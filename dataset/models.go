package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fovea-vlm/fovea/dataset/relevance"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/remote"
	"github.com/fovea-vlm/fovea/infer/replies"
	"github.com/fovea-vlm/fovea/internal/journal"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// Models are those that a builder may call on. Each is optional.
type Models struct {
	// Writer, a language model, writes questions, descriptions and clues from captions and boxes.
	Writer *Model[infer.Generator]
	// WrittenShare is its share of the rows. With 0, that is [DefaultWrittenShare].
	WrittenShare float64
	// Checker answers each question that has a short answer, before and after its objects are erased.
	Checker *Model[infer.Generator]
	// Eraser stands in for the built-in fill.
	Eraser *Model[Eraser]
	// Locator finds the region of questions that have no boxes. Only proposal data uses it.
	Locator *Model[Locator]
	// Requests is how many images the models work on at once. With 0, it is [DefaultRequests].
	Requests int

	regions *journal.Journal
}

// A Model is one with a name, which is recorded in the manifest and in the rows that it makes.
type Model[T any] struct {
	Name string
	// Identity tells it from any model that would answer otherwise. Unless it is empty, answers are
	// kept under it in the user's cache folder, so that none is paid for twice.
	Identity string
	Runner   T
}

// An Eraser paints over the pixels where hole is not zero.
type Eraser interface {
	Erase(ctx context.Context, img *image.NRGBA, hole *image.Gray) (*image.NRGBA, error)
}

// A Locator says how much each part of an image matters to an answer.
type Locator interface {
	Relevance(ctx context.Context, img image.Image, question, answer string) (relevance.Map, error)
}

// openModels records the models in the manifest, and puts their caches in front of them.
func (b *builder) openModels() (closeAll func(), err error) {
	m, names := &b.Models, map[string]string{}
	switch {
	case !(m.WrittenShare >= 0 && m.WrittenShare <= 1) || m.Requests < 0:
		return nil, fmt.Errorf("the written share (%v) must be between 0 and 1, and the requests (%d) cannot be negative", m.WrittenShare, m.Requests)
	case m.Eraser != nil && m.Checker == nil:
		return nil, errors.New("an eraser is of use only with a checker")
	}
	var opened []io.Closer
	closeAll = func() {
		for _, cache := range opened {
			cache.Close()
		}
	}
	for part, model := range map[string]**Model[infer.Generator]{"writer": &m.Writer, "checker": &m.Checker} {
		if *model == nil {
			continue
		}
		if names[part] = (*model).Name; (*model).Identity != "" {
			cache, err := replies.Open((*model).Runner, (*model).Identity)
			if err != nil {
				closeAll()
				return nil, err
			}
			opened, *model = append(opened, cache), &Model[infer.Generator]{Name: names[part], Runner: cache}
		}
	}
	if m.Writer != nil {
		b.manifest.WrittenShare = cmp.Or(m.WrittenShare, DefaultWrittenShare)
	}
	if m.Eraser != nil {
		names["eraser"] = m.Eraser.Name
	}
	if m.Locator != nil {
		if names["locator"] = m.Locator.Name; m.Locator.Identity != "" {
			if m.regions, err = openRegions(m.Locator.Identity); err != nil {
				closeAll()
				return nil, err
			}
			opened = append(opened, m.regions)
		}
	}
	b.manifest.Models = names
	return closeAll, nil
}

// eachPhoto visits several photos at once, and stops at the first error.
func (b *builder) eachPhoto(ctx context.Context, photos []*photo, visit func(ctx context.Context, i int, p *photo) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(b.Requests, DefaultRequests))
	for i, p := range photos {
		group.Go(func() error {
			err := ctx.Err()
			if err == nil {
				err = visit(ctx, i, p)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", p.path, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// sift shows a model the queries that it is for, and drops those for which judge gives a reason.
func (b *builder) sift(ctx context.Context, photos []*photo, isFor func(query) bool,
	judge func(ctx context.Context, p *photo, pixels *image.NRGBA, q *query) (source.Reason, error),
) error {
	reasons := make([][]source.Reason, len(photos))
	err := b.eachPhoto(ctx, photos, func(ctx context.Context, i int, p *photo) error {
		if !slices.ContainsFunc(p.queries, isFor) {
			return nil
		}
		pixels, err := picture.Open(p.path)
		if err != nil {
			return err
		}
		var kept []query
		for _, q := range p.queries {
			var reason source.Reason
			if isFor(q) {
				reason, err = judge(ctx, p, pixels, &q)
			}
			switch {
			case isAboutOneRequest(err):
				reasons[i], err = append(reasons[i], Unanswerable), nil
			case err != nil:
				return err
			case reason != "":
				reasons[i] = append(reasons[i], reason)
			default:
				kept = append(kept, q)
			}
		}
		p.queries = kept
		return nil
	})
	for _, reason := range slices.Concat(reasons...) {
		b.leaveOut(reason, 1)
	}
	return err
}

// Unanswerable is the reason for a question that a model would not take, as for its length.
const Unanswerable source.Reason = "refused by a model"

func isAboutOneRequest(err error) bool {
	return errors.Is(err, infer.ErrTooLong) || errors.Is(err, remote.ErrRejected)
}
