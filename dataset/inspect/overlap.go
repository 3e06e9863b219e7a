package inspect

import (
	"crypto/sha256"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
)

// An identity is all that an image can be recognized by. A field is zero if the image does not have it.
type identity struct {
	digest [sha256.Size]byte
	nameID string
}

// identify runs once for each image, on any core. Data is empty if the file cannot be read.
func identify(path string, data []byte) identity {
	id := identity{nameID: source.NameID(path)}
	if len(data) > 0 {
		id.digest = sha256.Sum256(data)
	}
	return id
}

// An overlap remembers a row that shows each image of the train split, to recognize it in val.
type overlap struct {
	byDigest map[[sha256.Size]byte]Place
	byNameID map[string]Place
}

func newOverlap() overlap {
	return overlap{byDigest: map[[sha256.Size]byte]Place{}, byNameID: map[string]Place{}}
}

func (o overlap) remember(id identity, row Place) {
	keepFirst(o.byDigest, id.digest, row)
	keepFirst(o.byNameID, id.nameID, row)
}

// recognize returns a train row that shows the same image, and how the two match, or "".
func (o overlap) recognize(id identity) (row Place, how string) {
	if row, found := o.byDigest[id.digest]; found {
		return row, "has the same bytes as"
	}
	if row, found := o.byNameID[id.nameID]; found {
		return row, "is " + id.nameID + " by its name, as is"
	}
	return Place{}, ""
}

func (o overlap) check(row *suspect) {
	for _, image := range row.images {
		if row.Split == dataset.Train {
			o.remember(image.identity, row.place())
		} else if twin, how := o.recognize(image.identity); how != "" {
			row.blame(InBothSplits, "%s %s an image of %s", image.name, how, twin)
		}
	}
}

func keepFirst[Key comparable](rows map[Key]Place, key Key, row Place) {
	var none Key
	if _, known := rows[key]; !known && key != none {
		rows[key] = row
	}
}
