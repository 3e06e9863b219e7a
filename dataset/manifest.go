package dataset

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fovea-vlm/fovea/dataset/source"
)

// FormatVersion is the newest version of the dataset format that this package reads and writes.
const FormatVersion = 3

const (
	manifestName = "manifest.json"
	formatName   = "fovea-dataset"
)

// Manifest records how a dataset was made and what it holds.
type Manifest struct {
	Format        string        `json:"format"`
	FormatVersion int           `json:"format_version"`
	Builder       string        `json:"builder"` // "switch", "direct", "proposal", "seg" or "import"
	Sources       []source.Spec `json:"sources"`
	ImageRoot     string        `json:"image_root"` // the folder that every image path starts with
	EmbedImages   bool          `json:"embed_images"`
	Seed          uint64        `json:"seed"`
	ValShare      float64       `json:"val_share"`
	// EncoderSize is the long side at which a builder measured objects. It is 0 for source
	// pixels, and for imported data.
	EncoderSize   int                   `json:"encoder_size"`
	RegionSize    float64               `json:"region_size,omitzero"`
	BoxStep       float64               `json:"box_step,omitzero"`
	EvidenceShare float64               `json:"evidence_share,omitzero"`
	IndirectShare float64               `json:"indirect_share,omitzero"`
	WrittenShare  float64               `json:"written_share,omitzero"`
	Models        map[string]string     `json:"models,omitempty"` // by their part: writer, checker, eraser or locator
	Exclude       []string              `json:"exclude,omitempty"`
	IgnoreSplits  bool                  `json:"ignore_splits,omitzero"`
	Counts        map[Split]Counts      `json:"counts"`
	Records       Records               `json:"records,omitzero"`
	Rejected      map[source.Reason]int `json:"rejected"`
}

// Records accounts for the input. A record is a conversation, a question, an annotated image with no
// questions, or a fault. Those read are those used, those not needed and those rejected.
type Records struct {
	Read   int `json:"read"`
	Used   int `json:"used"`
	Unused int `json:"unused"`
}

// countUnused settles the account.
func (m *Manifest) countUnused() {
	m.Records.Unused = m.Records.Read - m.Records.Used
	for _, count := range m.Rejected {
		m.Records.Unused -= count
	}
}

// Tally spells counts in the order of their names: "2 absent, 5 tiny".
func Tally[Name ~string](counts map[Name]int) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprintf("%d %s", counts[name], name))
	}
	return strings.Join(items, ", ")
}

// Counts describes one split.
type Counts struct {
	Rows   int          `json:"rows"`
	Images int          `json:"images"`
	Kinds  map[Kind]int `json:"kinds,omitempty"`
}

// Rows returns the number of rows in all splits.
func (m Manifest) Rows() int { return m.Counts[Train].Rows + m.Counts[Val].Rows }

func readManifest(dir string) (Manifest, error) {
	path := filepath.Join(dir, manifestName)
	data, err := os.ReadFile(path)
	if err != nil {
		return Manifest{}, fmt.Errorf("%s is not a Fovea dataset: %w", dir, err)
	}
	// The version is read on its own, since a newer format may change any other field.
	var header struct {
		Format  string `json:"format"`
		Version int    `json:"format_version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return Manifest{}, fmt.Errorf("%s: %w", path, err)
	}
	if header.Format != formatName {
		return Manifest{}, fmt.Errorf("%s is not a Fovea dataset: its %s has another format", dir, manifestName)
	}
	if header.Version > FormatVersion {
		return Manifest{}, fmt.Errorf("%s has format version %d, but this Fovea reads up to version %d; upgrade Fovea",
			dir, header.Version, FormatVersion)
	}
	var manifest Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return Manifest{}, fmt.Errorf("%s: %w", path, err)
	}
	return manifest, nil
}

func (m Manifest) write(dir string) error {
	data, err := json.Marshal(m, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, manifestName), append(data, '\n'), 0o666)
}
