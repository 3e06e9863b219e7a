package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/progress"
)

const (
	imported = "import"

	// Conversations wait for their images' checks until there are this many, or their embedded images take this much.
	waitingConversations = 2048
	waitingBytes         = 64 << 20
)

// Import writes conversations as a dataset, a row each, in the order of their sources.
// Conversations that share an image stay in the same split. It reads each source twice, and holds no text in memory.
func Import(ctx context.Context, options Options) (*Dataset, error) {
	job, err := startJob(imported, options)
	if err != nil {
		return nil, err
	}
	defer job.close()
	if err := job.readExclusions(ctx); err != nil {
		return nil, err
	}
	in := importer{job: job, files: map[source.ImageFile]*checkedFile{}, rows: make([][]*importedRow, len(job.Sources))}
	if err := in.check(ctx); err != nil {
		return nil, err
	}
	in.bindNames()
	in.split()
	job.manifest.countUnused()
	return job.save(ctx, func(emit func(Split, Example) error) error { return in.emit(ctx, emit) })
}

type importer struct {
	*job
	files map[source.ImageFile]*checkedFile // each is checked once, however many conversations show it
	rows  [][]*importedRow                  // by source
}

// An importedRow is what is kept of a conversation between the two readings.
type importedRow struct {
	images []*checkedFile
	names  []string
	text   digest // decides the split of a row with no image
	bad    bool
	split  Split // empty if it is left out
}

func isEmbedded(c source.Conversation, image int) bool {
	return image < len(c.Embedded) && len(c.Embedded[image]) > 0
}

// check reads the sources for the first time.
func (in *importer) check(ctx context.Context) error {
	bar := progress.New(in.Log, "Checking images", 0)
	defer bar.Close()
	for i, spec := range in.Sources {
		var waiting []source.Conversation
		size := 0
		flush := func() error {
			rows, err := in.checkBatch(ctx, bar, waiting)
			in.rows[i], waiting, size = append(in.rows[i], rows...), nil, 0
			return err
		}
		problems, err := spec.EachConversation(ctx, func(c source.Conversation) error {
			for _, data := range c.Embedded {
				size += len(data)
			}
			if waiting = append(waiting, c); len(waiting) < waitingConversations && size < waitingBytes {
				return nil
			}
			return flush()
		})
		if in.rejectUnread(problems...); err == nil {
			err = flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *importer) checkBatch(ctx context.Context, bar *progress.Bar, batch []source.Conversation) ([]*importedRow, error) {
	var checks []func() *checkedFile
	rows := make([]*importedRow, len(batch))
	for i, c := range batch {
		rows[i] = &importedRow{}
		if len(c.Images) == 0 {
			rows[i].text = sha256.Sum256(fmt.Append(nil, c.Messages))
		}
		for n, name := range c.Images {
			file := in.files[name]
			if isEmbedded(c, n) {
				file = &checkedFile{}
				checks = append(checks, func() *checkedFile {
					*file = *in.checkBytes(cmp.Or(name.Name, "its image"), c.Embedded[n])
					return file
				})
			} else if file == nil {
				file = &checkedFile{}
				in.files[name], checks = file, append(checks, func() *checkedFile { *file = *in.checkFile(name); return file })
			}
			rows[i].images, rows[i].names = append(rows[i].images, file), append(rows[i].names, name.Name)
		}
	}
	if _, err := in.checkFiles(ctx, bar, len(checks), func(i int) *checkedFile { return checks[i]() }); err != nil {
		return nil, err
	}
	in.manifest.Records.Read += len(batch)
	for i, row := range rows {
		if at := slices.IndexFunc(row.images, func(f *checkedFile) bool { return f.fault != nil }); at >= 0 {
			row.bad = true
			in.reject(*row.images[at].problem(batch[i].Origin), 1)
		}
	}
	return rows, nil
}

// idsOf returns the id that a file's path gives away, if any.
func idsOf(file *checkedFile) []digest {
	if id := source.NameID(file.path); id != "" {
		return idKeys(id)
	}
	return nil
}

// bindNames bars the content of each file that is barred by its id or name, and so its renamed copies.
func (in *importer) bindNames() {
	for _, row := range slices.Concat(in.rows...) {
		for i, file := range row.images {
			if f := in.guard.fateByName(row.names[i], idsOf(file)); f != undecided {
				in.bindFile(f, file)
			}
		}
	}
}

// keysOf returns the keys of a row's images, or of its text if it has none.
func (in *importer) keysOf(row *importedRow) (keys []digest) {
	if len(row.images) == 0 {
		return []digest{row.text}
	}
	for _, file := range row.images {
		keys = append(keys, in.guard.kin(file, idsOf(file))...)
	}
	return keys
}

// split chooses the rows by their sources' weights, and gives those that share an image the same split.
func (in *importer) split() {
	together, usable, content := groups{}, make([][]*importedRow, len(in.rows)), map[*importedRow]digest{}
	scale := math.Inf(1) // rows for each unit of weight
	for i, rows := range in.rows {
		for _, row := range rows {
			if row.bad || in.Sources[i].LendsOnly {
				continue
			}
			keys := in.keysOf(row)
			if barred := in.guard.fateOf(keys...).barred(); barred != "" {
				in.leaveOut(barred, 1)
				continue
			}
			together.join(keys)
			usable[i], content[row] = append(usable[i], row), keys[0]
		}
		if isWeighted(in.Sources) && len(usable[i]) > 0 {
			scale = min(scale, float64(len(usable[i]))/cmp.Or(in.Sources[i].Weight, 1))
		}
	}
	var chosen []*importedRow
	for i, rows := range usable {
		if wanted := math.Round(scale * cmp.Or(in.Sources[i].Weight, 1)); wanted < float64(len(rows)) {
			rows = shuffled(rand.New(rand.NewPCG(in.Seed, uint64(i))), rows)[:int(wanted)]
		}
		chosen = append(chosen, rows...)
	}
	leaders := make([]digest, len(chosen))
	for i, row := range chosen {
		leaders[i] = together.leader(content[row])
	}
	for i, split := range assignSplits(leaders, in.ValShare, in.Seed) {
		chosen[i].split = split
	}
	in.manifest.Records.Used = len(chosen)
}

// emit reads the sources again.
func (in *importer) emit(ctx context.Context, emit func(Split, Example) error) error {
	ids := uniqueIDs{}
	for i, spec := range in.Sources {
		rows := in.rows[i]
		changed := fmt.Errorf("%s read differently the second time; it must be a file, and not a pipe", spec.Path)
		_, err := spec.EachConversation(ctx, func(c source.Conversation) error {
			if len(rows) == 0 || len(rows[0].images) != len(c.Images) {
				return changed
			}
			row := rows[0]
			if rows = rows[1:]; row.split == "" {
				return nil
			}
			example := Example{ID: ids.claim(cmp.Or(c.ID, "row")), Messages: c.Messages, Source: spec.Format}
			for n, file := range row.images {
				image := Image{Path: file.path}
				if isEmbedded(c, n) {
					image = Image{Bytes: c.Embedded[n], Path: c.Images[n].Name}
				}
				example.Images = append(example.Images, image)
			}
			for _, object := range c.Objects {
				example.Objects = append(example.Objects, Object{Name: object.Class, Box: &object.Box})
			}
			return emit(row.split, example)
		})
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			return changed
		}
	}
	return nil
}

// uniqueIDs counts the claims on each id.
type uniqueIDs map[string]int

// claim returns id the first time, and then id#2, id#3 and so on.
func (u uniqueIDs) claim(id string) string {
	u[id]++
	if u[id] == 1 {
		return id
	}
	return u.claim(fmt.Sprintf("%s#%d", id, u[id]))
}
