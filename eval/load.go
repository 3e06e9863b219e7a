package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
)

// Set is the questions of a benchmark, as some files give them.
type Set struct {
	*Benchmark
	Questions []Question
	Labelled  bool

	items   []*item           // one for each question
	places  map[string]int    // of each id
	aliases map[string]string // the id that each stands for
	notes   []string
	album   *album
}

// Close frees the images that were taken out of tables.
func (s *Set) Close() error { return s.album.close() }

// A loader gathers a benchmark's items.
type loader struct {
	*Benchmark
	Source
	ctx   context.Context
	album *album
	items []*item
	byID  map[string]*item
	notes []string

	predictions []string // those to be scored, if they are known

	seen       map[[2]string]int // how often each file has given each key
	splitFound bool
	filling    bool // rows only fill in the items that there are
	answered   bool // the rows are predictions
}

// Load reads the questions, and their labels if the files have any. No image is opened until it is read.
func (b *Benchmark) Load(ctx context.Context, source Source) (*Set, error) {
	return (&loader{Benchmark: b, Source: source, ctx: ctx}).run()
}

// LoadFor is [Benchmark.Load] for scoring some predictions. If the source names no references,
// they are those of a run's record, or else the predictions themselves, which must then carry their labels.
func (b *Benchmark) LoadFor(ctx context.Context, source Source, predictions ...string) (*Set, error) {
	if len(source.References) > 0 || len(predictions) == 0 {
		return (&loader{Benchmark: b, Source: source, ctx: ctx, predictions: predictions}).run()
	}
	path := filepath.Join(predictions[0], RecordFile)
	if _, err := os.Stat(path); err != nil {
		source.References = predictions
		return (&loader{Benchmark: b, Source: source, ctx: ctx, answered: true}).run()
	}
	var record Record
	if err := jsonfile.Read(path, &record); err != nil {
		return nil, err
	}
	if record.Benchmark != b.Name {
		return nil, fmt.Errorf("%s is a run of %s, not of %s", predictions[0], record.Benchmark, b.Name)
	}
	return b.Load(ctx, Source{
		References: record.Source.References,
		Images:     cmp.Or(source.Images, record.Source.Images),
		Split:      cmp.Or(source.Split, record.Source.Split),
		Limit:      cmp.Or(source.Limit, record.Source.Limit),
	})
}

var errNoLabels = errors.New("the predictions carry no labels; name the benchmark's files with --references")

func (l *loader) run() (*Set, error) {
	switch {
	case len(l.References) == 0:
		return nil, fmt.Errorf("name the files of %s with --references", l.Name)
	case l.Limit < 0:
		return nil, errors.New("--limit cannot be negative")
	case l.answered && l.read == nil:
		return nil, errNoLabels
	}
	l.album, l.byID, l.seen = newAlbum(l.ctx, l.Source, l.imageFolders), map[string]*item{}, map[[2]string]int{}
	load := l.load
	if load == nil {
		load = (*loader).readReferences
	}
	if err := load(l); err != nil {
		return nil, err
	}
	if l.complete != nil {
		l.complete(l)
	}
	return l.finish()
}

// wantedSplit is the user's, or else the benchmark's.
func (l *loader) wantedSplit() string { return plainSplit(cmp.Or(l.Split, l.split)) }

// files lists those of one reference, in the wanted split if their names tell.
func (l *loader) files(reference string, layouts ...[]string) ([]string, error) {
	files, err := filesIn(reference, layouts...)
	files, found := narrow(files, func(file string) bool { return l.wantedSplit() != "" && namesSplit(file, l.wantedSplit()) })
	l.splitFound = l.splitFound || found
	return files, err
}

// readReferences reads the rows of every reference. If a lone file lacks the questions or the labels, those beside it supply them.
func (l *loader) readReferences() error {
	var files []string
	for _, reference := range l.References {
		more, err := l.files(reference, slices.Concat(l.layouts, tableLayouts)...)
		if err != nil {
			return err
		}
		files = append(files, more...)
	}
	if err := l.readFiles(files); err != nil {
		return err
	}
	whole := slices.ContainsFunc(l.items, func(it *item) bool { return it.prompt != "" && it.answers != nil })
	if whole || l.answered || len(files) != 1 {
		return nil
	}
	l.filling = true
	beside := glob(filepath.Dir(files[0]), slices.Concat(l.layouts...)...)
	split := cmp.Or(splitOf(files[0]), l.wantedSplit())
	return l.readFiles(slices.DeleteFunc(beside, func(file string) bool {
		return file == filepath.Clean(files[0]) || (splitOf(file) != "" && splitOf(file) != split)
	}))
}

func (l *loader) readFiles(files []string) error {
	for _, file := range files {
		err := eachRow(l.ctx, file, func(r row) error {
			if l.answered && r.has("answer") && !r.has(replyColumns...) && !r.has("messages") {
				return errNoLabels // its answer is the model's
			}
			return l.read(l, r)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// beside returns the first file that matches some patterns, from the folder of a reference. It is empty if there is none.
func (l *loader) beside(patterns ...string) string {
	for _, folder := range l.References {
		if info, err := os.Stat(folder); err == nil && !info.IsDir() {
			folder = filepath.Dir(folder)
		}
		for _, pattern := range patterns {
			if files := glob(filepath.Join(folder, filepath.Dir(pattern)), filepath.Base(pattern)); files != nil {
				return files[0]
			}
		}
	}
	return ""
}

// peekAtPredictions visits the rows of each file of them, up to an error. Their faults are reported when they are read in earnest.
func (l *loader) peekAtPredictions(visit func(row) error) {
	for _, path := range l.predictions {
		files, _ := filesIn(path, []string{PredictionFiles})
		for _, file := range files {
			_ = eachRow(l.ctx, file, visit)
		}
	}
}

// count returns how often it has been called with this key for the row's file, from 1.
func (l *loader) count(r row, key string) int {
	l.seen[[2]string{r.file, key}]++
	return l.seen[[2]string{r.file, key}]
}

// note adds a remark to the results.
func (l *loader) note(format string, args ...any) {
	l.notes = append(l.notes, fmt.Sprintf(format, args...))
}

// add takes an item of a row, with the row's images and split. Of a file's rows with one id, the last counts.
func (l *loader) add(r row, it item) error {
	key := cmp.Or(it.join, it.id)
	if key == "" {
		return fmt.Errorf("it has no id, so this is not a file of %s", l.Title)
	}
	it.origin, it.split, it.pictures = r.file+": "+r.place, cmp.Or(it.split, r.word("split")), l.album.pictures(r, it.image)
	known := l.byID[key]
	switch {
	case l.count(r, "id "+key) > 1 && known != nil:
		it.fillFrom(known)
		*known = it
		l.note("%s repeats the id %s, and takes the place of the earlier question", it.origin, key)
	case known != nil:
		known.fillFrom(&it)
	case !l.filling:
		l.keep(&it)
	}
	return nil
}

// keep takes an item as it is. Its id must be new.
func (l *loader) keep(it *item) { l.items, l.byID[cmp.Or(it.join, it.id)] = append(l.items, it), it }

func (it *item) fillFrom(other *item) {
	it.prompt, it.system, it.stem = cmp.Or(it.prompt, other.prompt), cmp.Or(it.system, other.system), cmp.Or(it.stem, other.stem)
	it.id, it.cluster, it.split = cmp.Or(it.id, other.id), cmp.Or(it.cluster, other.cluster), cmp.Or(it.split, other.split)
	it.options, it.answers = firstList(it.options, other.options), firstList(it.answers, other.answers)
	it.groups, it.pictures = firstList(it.groups, other.groups), firstList(it.pictures, other.pictures)
	it.aliases = append(it.aliases, other.aliases...)
	if it.facts == nil {
		it.facts = other.facts
	}
}

func firstList[T any](a, b []T) []T {
	if len(a) > 0 {
		return a
	}
	return b
}

// finish keeps the labelled items of the wanted split, up to the limit, and makes questions of them.
func (l *loader) finish() (*Set, error) {
	references := strings.Join(l.References, ", ")
	if len(l.items) == 0 {
		return nil, fmt.Errorf("%s: there is no question of %s in it", references, strings.TrimSpace(l.Title+" "+l.wantedSplit()))
	}
	items, found := narrow(slices.Clone(l.items), func(it *item) bool { return it.split != "" && plainSplit(it.split) == l.wantedSplit() })
	if l.Split != "" && !found && !l.splitFound {
		return nil, fmt.Errorf("%s: no file or question is of the split %q", references, l.Split)
	}
	inSplit := len(items)
	items, labelled := narrow(items, func(it *item) bool { return it.answers != nil })
	switch {
	case l.answered && !labelled:
		return nil, fmt.Errorf("%s: %w", references, errNoLabels)
	case l.answered:
		l.note("the labels are those in the predictions, so a question that they lack is not counted")
	}
	if len(items) < inSplit {
		l.note("%d question(s) have no label, and are left out", inSplit-len(items))
	}
	if 0 < l.Limit && l.Limit < len(items) {
		l.note("only the first %d of %d questions are counted", l.Limit, len(items))
		items = items[:l.Limit]
	}

	s := &Set{Benchmark: l.Benchmark, Labelled: labelled, items: items, notes: l.notes, album: l.album}
	s.Questions, s.places, s.aliases = make([]Question, len(items)), make(map[string]int, len(items)), map[string]string{}
	for i, it := range items {
		it.id = cmp.Or(it.id, it.join)
		if first, taken := s.places[it.id]; taken {
			return nil, fmt.Errorf("%s: the id %s is also that of %s", it.origin, it.id, items[first].origin)
		}
		for _, alias := range append(nonBlank(it.join), it.aliases...) {
			s.aliases[alias] = it.id
		}
		s.Questions[i], s.places[it.id] = it.question(l.album), i
		if it.cluster == "" && len(it.pictures) > 0 {
			it.cluster = s.Questions[i].Images[0].Key
		}
	}
	return s, nil
}

func (it *item) question(album *album) Question {
	q := Question{ID: it.id, Origin: it.origin, Messages: it.messages, Segments: it.isMask}
	for _, picture := range it.pictures {
		q.Images = append(q.Images, album.image(picture))
	}
	if it.system != "" {
		q.Messages = []chat.Message{{Role: chat.System, Content: []chat.Part{{Type: chat.TextPart, Text: it.system}}}}
	}
	if it.messages == nil {
		q.Messages = append(q.Messages, chat.Ask(len(q.Images), it.prompt))
	}
	if len(it.options) > 0 {
		q.Stem, q.Options = it.stem, it.options
		for i := range it.options {
			q.Replies = append(q.Replies, letter(i))
		}
	}
	return q
}

// CheckAskable returns an error if the files give some question's label but not its text.
func (s *Set) CheckAskable() error {
	for _, it := range s.items {
		if it.prompt == "" && it.messages == nil {
			return fmt.Errorf("%s: question %s has no text; add the file of questions with --references", it.origin, it.id)
		}
	}
	return nil
}
