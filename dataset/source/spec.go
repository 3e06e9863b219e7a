package source

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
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
	// Weight is its share of the rows, against the other sources' weights.
	Weight float64 `json:"weight,omitzero"`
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
			if spec.Weight, _ = strconv.ParseFloat(value, 64); !(spec.Weight > 0) || math.IsInf(spec.Weight, 0) {
				return Spec{}, fmt.Errorf("source %q: the weight must be a number above 0", text)
			}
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
