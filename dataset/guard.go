package dataset

import (
	"crypto/sha256"
	"path"
	"regexp"
	"strings"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/picture"
)

// The reasons for which the guard leaves an image out.
const (
	Excluded source.Reason = "excluded"
	HeldOut  source.Reason = "held out by its source"
	Bridging source.Reason = "copy of images in both splits"
)

// mostCopies is how many files may look alike and still be taken for one picture. More are a scene, as from a fixed camera.
const mostCopies = 8

// A fate is where an image goes. A greater one overrules a lesser.
type fate int8

const (
	undecided fate = iota
	trained
	validated
	heldOut
	excluded
)

// A guard knows an image by its ids, its bytes and its look, each as a digest, and keeps all its copies to one fate.
type guard struct {
	ids   groups // of one image
	fates map[digest]fate
	bars  bool // some image has a fate that was not drawn

	looks  picture.LookAlikes
	looked []digest // the content behind each of looks
	known  map[digest]bool
}

func idKey(id string) digest { return sha256.Sum256([]byte("id " + id)) }

func idKeys(ids ...string) []digest {
	keys := make([]digest, len(ids))
	for i, id := range ids {
		keys[i] = idKey(id)
	}
	return keys
}

// distinctive matches a stem that no unrelated file would have by chance, unlike "1" or "image".
var distinctive = regexp.MustCompile(`\d{9}|[0-9a-f]{16}`)

// nameKey stands for a file that a benchmark names, and that cannot be found: by its stem if that is distinctive, or else its whole name.
func nameKey(name string) digest {
	name = strings.ToLower(strings.ReplaceAll(name, `\`, "/"))
	if stem := strings.TrimSuffix(path.Base(name), path.Ext(name)); distinctive.MatchString(stem) {
		name = stem
	}
	return idKey("name " + name)
}

// learn lets later files be recognized as copies of this one.
func (g *guard) learn(file *checkedFile) {
	if file.fault != nil || g.known[file.digest] {
		return
	}
	if g.known == nil {
		g.known = map[digest]bool{}
	}
	g.looks.Add(file.likeness)
	g.known[file.digest], g.looked = true, append(g.looked, file.digest)
}

// leaders returns the one key that each id's image goes by.
func (g *guard) leaders(ids []digest) []digest {
	keys := make([]digest, len(ids))
	for i, id := range ids {
		keys[i] = g.ids.leader(id)
	}
	return keys
}

// kin returns the keys of a sound file, its own content first, and those of the files that look like it.
func (g *guard) kin(file *checkedFile, ids []digest) []digest {
	keys := append([]digest{file.digest}, g.leaders(ids)...)
	if alike := g.looks.Find(file.likeness); len(alike) <= mostCopies {
		for _, index := range alike {
			keys = append(keys, g.looked[index])
		}
	}
	return keys
}

// bind gives keys a fate, unless they have a greater one.
func (g *guard) bind(f fate, keys ...digest) {
	for _, key := range keys {
		g.fates[key] = max(g.fates[key], f)
	}
}

// fateOf returns the greatest fate of some keys.
func (g *guard) fateOf(keys ...digest) (worst fate) {
	for _, key := range keys {
		worst = max(worst, g.fates[key])
	}
	return worst
}

// fateByName returns the fate that an image has before its file is read.
func (g *guard) fateByName(name string, ids []digest) fate {
	if len(g.fates) == 0 {
		return undecided
	}
	return g.fateOf(append(g.leaders(ids), nameKey(name))...)
}

// barred returns why an image with this fate may not be used at all, or "".
func (f fate) barred() source.Reason {
	return [...]source.Reason{heldOut: HeldOut, excluded: Excluded}[f]
}

// place gives an image the split of its kin, or else the one that was drawn for it.
func (g *guard) place(keys []digest, drawn Split) (Split, source.Reason) {
	if reason := g.fateOf(keys...).barred(); reason != "" {
		return "", reason
	}
	var has [excluded + 1]bool
	for _, key := range keys {
		has[g.fates[key]] = true
	}
	switch {
	case has[trained] && has[validated]:
		return "", Bridging
	case has[validated] || (drawn == Val && !has[trained]):
		g.bind(validated, keys...)
		return Val, ""
	}
	g.bind(trained, keys...)
	return Train, ""
}

// groups is a union-find: keys that were joined, even through a chain, have the same leader.
type groups map[digest]digest

func (g groups) join(keys []digest) {
	for _, other := range keys {
		if a, b := g.leader(keys[0]), g.leader(other); a != b {
			g[b] = a
		}
	}
}

func (g groups) leader(key digest) digest {
	parent, follows := g[key]
	if !follows {
		return key
	}
	g[key] = g.leader(parent)
	return g[key]
}
