package source

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/table"
)

// Mentions are the images that a file speaks of, such as those of a benchmark.
type Mentions struct {
	// Names are sorted, with forward slashes. One with no extension means the image with that stem.
	// Those of images that were given as files are absolute.
	Names []string
	IDs   []string // from [COCOID] and [GenomeID], sorted
	// Embedded streams the encoded images that the file holds. An error ends the stream. It is never nil.
	Embedded iter.Seq2[[]byte, error]
}

// ReadMentions finds the images in JSON or JSON Lines of any layout, in Parquet, a TSV or a .txt list of
// names. Path may also be an image, or a folder, whose images, JSON and tables count at any depth.
func ReadMentions(ctx context.Context, path string) (Mentions, error) {
	listed := mentioningFiles{entered: map[string]bool{}}
	if err := listed.add(ctx, path); err != nil {
		return Mentions{}, err
	}
	all := newMentionSet()
	for _, image := range listed.images {
		all.add(image)
	}
	var holders []string
	for _, file := range listed.files {
		found := mentioned{named: newMentionSet(), bare: newMentionSet(), numbers: map[string]bool{}}
		holds := table.IsParquetName(file)
		err := eachValue(ctx, file, isMentionColumn, func(key string, value any) error {
			if text, ok := value.(string); ok {
				holds = found.note(key, strings.TrimSpace(text)) || holds
			}
			return nil
		})
		if err != nil {
			return Mentions{}, err
		}
		if found.addTo(all); holds {
			holders = append(holders, file)
		}
	}

	m := Mentions{Names: slices.Sorted(maps.Keys(all.names)), IDs: slices.Sorted(maps.Keys(all.ids))}
	m.Embedded = embeddedIn(ctx, holders)
	if len(m.Names)+len(m.IDs) > 0 {
		return m, nil
	}
	for _, err := range m.Embedded {
		return m, err
	}
	return Mentions{}, fmt.Errorf("%s mentions no image; names are sought under keys such as image and file_name, and ids under image_id", path)
}

// A keyRole says what the values under a key or in a column can be.
type keyRole int8

const (
	unrelated   keyRole = iota
	mayName             // a name, if it has an image's extension or gives an id away
	doesName            // a name, even with no extension
	cocoKey             // COCO's number
	imageNumber         // COCO's or Visual Genome's number, or else a stem
	genomeKey           // GQA's id
	stemKey             // a name with no extension
	genomeSign          // a key that only Visual Genome and VAW have
)

// Keys are in lower case. The empty one stands for a file's top level.
var keyRoles = map[string]keyRole{
	"": mayName, "url": mayName, "coco_url": mayName, "path": mayName, "file": mayName, "file_path": mayName, "figure_path": mayName,
	"image": doesName, "images": doesName, "file_name": doesName, "filename": doesName,
	"image_path": doesName, "img_path": doesName, "image_name": doesName, "imagename": doesName,
	"coco_id": cocoKey, "image_id": imageNumber, "imageid": genomeKey,
	"img_id": stemKey, "data_id": stemKey, "figure_id": stemKey,
	"object_id": genomeSign, "region_id": genomeSign, "relationship_id": genomeSign, "qa_id": genomeSign, "instance_bbox": genomeSign,
}

func roleOf(key string) keyRole {
	if key = strings.ToLower(key); keyRoles[key] == unrelated && isImageKey(key) {
		return mayName
	}
	return keyRoles[key]
}

func isImageKey(key string) bool {
	key = strings.ToLower(key)
	return strings.Contains(key, "image") || strings.Contains(key, "img")
}

func isMentionColumn(names []string) bool { return roleOf(names[len(names)-1]) != unrelated }

type mentionSet struct{ names, ids map[string]bool }

func newMentionSet() mentionSet { return mentionSet{map[string]bool{}, map[string]bool{}} }

func (s mentionSet) add(name string) {
	s.names[name] = true
	if named := NameID(name); named != "" {
		s.ids[named] = true
	}
}

// mentioned gathers what a file says. Its bare ids count only if it names no image, since a file with
// names numbers its images in its own way.
type mentioned struct {
	named, bare mentionSet
	numbers     map[string]bool // bare ids that are COCO's, unless the file is Visual Genome's
	genome      bool
}

// shortNumber does not match a hexadecimal id that happens to have no letters.
var shortNumber = regexp.MustCompile(`^\d{1,12}$`)

// note takes in one value, and reports whether it is an image in base64.
func (m *mentioned) note(key, text string) (embedded bool) {
	role := roleOf(key)
	if role == unrelated || text == "" {
		return false
	}
	if _, ok := base64Image(text); ok {
		return true
	}
	switch name, bare := localName(text), strings.TrimSuffix(text, ".0"); {
	case role == genomeSign:
		m.genome = true
	case IsImageName(name), role == doesName:
		m.named.add(name)
	case role == cocoKey && shortNumber.MatchString(bare):
		m.named.ids[COCOID(bare)] = true
	case role == imageNumber && shortNumber.MatchString(bare):
		m.numbers[bare] = true
	case role == genomeKey:
		m.bare.ids[GenomeID(bare)] = true
	case NameID(name) != "":
		m.named.ids[NameID(name)] = true
	case role == imageNumber, role == stemKey:
		m.bare.names[bare] = true
	}
	return false
}

// localName returns a path with forward slashes, or the last folder and the file of a web address.
func localName(text string) string {
	name := strings.TrimPrefix(slashed(text), "file://")
	if !strings.Contains(name, "://") {
		return name
	}
	name, _, _ = strings.Cut(name, "?")
	return path.Join(path.Base(path.Dir(name)), path.Base(name))
}

// addTo settles what one file mentions.
func (m *mentioned) addTo(all mentionSet) {
	set, numberID := m.named, COCOID
	if m.genome {
		numberID = GenomeID
	}
	nameless := len(set.names) == 0
	if nameless {
		maps.Copy(set.names, m.bare.names)
		maps.Copy(set.ids, m.bare.ids)
	}
	if nameless || m.genome { // Visual Genome's objects give an address for only some images
		for number := range m.numbers {
			set.ids[numberID(number)] = true
		}
	}
	maps.Copy(all.names, set.names)
	maps.Copy(all.ids, set.ids)
}

// embeddedIn reads files anew for their images.
func embeddedIn(ctx context.Context, files []string) iter.Seq2[[]byte, error] {
	stopped := errors.New("stopped")
	inImageColumn := func(names []string) bool { return slices.ContainsFunc(names, isImageKey) || isMentionColumn(names) }
	return func(yield func([]byte, error) bool) {
		for _, file := range files {
			err := eachValue(ctx, file, inImageColumn, func(key string, value any) (err error) {
				content, _ := value.([]byte)
				if text, ok := value.(string); ok && roleOf(key) != unrelated {
					if encoded, ok := base64Image(strings.TrimSpace(text)); ok {
						content, err = decodeBase64(encoded)
					}
				}
				if err == nil && len(content) > 0 && !yield(content, nil) {
					return stopped
				}
				return err
			})
			if err != nil && !errors.Is(err, stopped) {
				yield(nil, err)
			}
			if err != nil {
				return
			}
		}
	}
}
