package source

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// COCOID names a COCO photo in every release and every source that borrows it.
func COCOID(number string) string { return "coco:" + strings.TrimLeft(number, "0") }

// GenomeID names a Visual Genome photo. GQA and VAW use the same numbers.
func GenomeID(number string) string { return "vg:" + number }

var (
	// refCOCO adds a suffix to the names of 2014. On a bare number, one marks another picture, such as a crop.
	cocoName   = regexp.MustCompile(`(?i)^(?:(000000\d{6})|COCO_[a-z]+\d{4}_(000000\d{6})(?:_\d+)?)(?:\.[a-z]+)?$`)
	genomeName = regexp.MustCompile(`(?i)(?:^|/)(?:VG_100K(?:_2)?|gqa/images)/(n?\d+)\.[a-z]+$`)
)

// cocoNumber returns the twelve digits in a COCO photo's name, or "".
func cocoNumber(name string) string {
	if !strings.Contains(name, "000000") {
		return ""
	}
	if match := cocoName.FindStringSubmatch(path.Base(slashed(name))); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// NameID returns the id that a file's name gives away, or "".
func NameID(name string) string {
	if number := cocoNumber(name); number != "" {
		return COCOID(number)
	}
	if name = slashed(name); !strings.Contains(name, "/") {
		return ""
	}
	if match := genomeName.FindStringSubmatch(name); match != nil {
		return GenomeID(match[1])
	}
	return ""
}

// AllIDs returns every id that the image is known by.
func (i *Image) AllIDs() []string {
	if named := NameID(path.Join(i.Root, i.Name)); named != "" && !slices.Contains(i.IDs, named) {
		return append(slices.Clip(i.IDs), named)
	}
	return i.IDs
}

// slashed mends a path from Windows.
func slashed(name string) string { return strings.ReplaceAll(name, `\`, "/") }
