package source

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Spec names a source: a file or a folder, and its format.
type Spec struct {
	Format string `json:"format"`
	Path   string `json:"path"`
	// Images is the folder of its images, unless the format keeps them beside the labels.
	Images string `json:"images,omitzero"`
	// With is a second file that the format needs, such as GQA's scene graphs.
	With string `json:"with,omitzero"`
	// Weight is its share of the rows, against the other sources' weights. With none set, each source gives what it has.
	Weight float64 `json:"weight,omitzero"`
	// LendsOnly, written weight=0, gives no rows of its own. Its boxes, captions, ids and splits still serve the others.
	LendsOnly bool `json:"lends_only,omitzero"`
}

var lastSetting = regexp.MustCompile(`(?s)^(.*),\s*([A-Za-z]+)=(.*)$`)

// ParseSpec parses FORMAT=PATH[,images=DIR][,with=FILE][,weight=W].
func ParseSpec(text string) (Spec, error) {
	format, path, _ := strings.Cut(text, "=")
	spec := Spec{Format: strings.ToLower(format), Path: path}
	for !isFile(spec.Path) && lastSetting.MatchString(spec.Path) {
		match := lastSetting.FindStringSubmatch(spec.Path)
		switch value := match[3]; strings.ToLower(match[2]) {
		case "images":
			spec.Images = value
		case "with":
			spec.With = value
		case "weight":
			if spec.Weight = parseNumber([]byte(value)); !(spec.Weight >= 0) {
				return Spec{}, fmt.Errorf("source %q: the weight must be a number, 0 or more", text)
			}
			spec.LendsOnly = spec.Weight == 0
		default:
			return Spec{}, fmt.Errorf("source %q: unknown setting %q; use images, with or weight", text, match[2])
		}
		spec.Path = match[1]
	}
	if spec.Format == "" || spec.Path == "" {
		return Spec{}, fmt.Errorf("source %q is not FORMAT=PATH, such as coco=instances.json or llava=chat.json", text)
	}
	return spec, nil
}

// Digest hashes the files that the source names. Of a folder, it takes the names and sizes of all that is in it.
func (s Spec) Digest() ([]byte, error) {
	sum := sha256.New()
	for _, path := range []string{s.Path, s.With} {
		var err error
		if isFile(path) {
			err = copyFile(sum, path)
		} else if path != "" {
			err = listFolder(sum, path)
		}
		if err != nil {
			return nil, err
		}
	}
	return sum.Sum(nil), nil
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

func listFolder(w io.Writer, folder string) error {
	return filepath.Walk(folder+string(filepath.Separator), func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			_, err = fmt.Fprintln(w, path, info.Size())
		}
		return err
	})
}
