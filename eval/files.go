package eval

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// tableLayouts are those of Hugging Face and VLMEvalKit, which any benchmark may come in.
var tableLayouts = [][]string{{"*.parquet"}, {"*/*.parquet"}, {"*.tsv"}}

// filesIn returns a file as it is, or a folder's files in the first of some layouts that has any.
func filesIn(path string, layouts ...[]string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	for _, patterns := range layouts {
		if files := glob(path, patterns...); len(files) > 0 {
			return files, nil
		}
	}
	return nil, fmt.Errorf("%s has no file like %s", path, strings.Join(slices.Concat(layouts...), ", "))
}

var patternLetter = regexp.MustCompile(`[a-z]`)

// glob lists the files that match patterns in any letter case, with or without .gz, but for hidden ones.
func glob(folder string, patterns ...string) (files []string) {
	seen := map[string]bool{}
	for _, pattern := range patterns {
		for _, suffix := range []string{"", ".gz"} {
			anyCase := patternLetter.ReplaceAllStringFunc(pattern+suffix, func(letter string) string {
				return "[" + letter + strings.ToUpper(letter) + "]"
			})
			names, _ := fs.Glob(os.DirFS(folder), anyCase) // only a bad pattern is an error
			for _, name := range names {
				if plain := name[:len(name)-len(suffix)]; !seen[plain] && !strings.Contains("/"+name, "/.") {
					seen[plain], files = true, append(files, filepath.Join(folder, name))
				}
			}
		}
	}
	return files
}

// namesSplit reports whether a file's name has a split as a word: val2014 and validation have val, and test-dev has no test.
func namesSplit(file, split string) bool {
	words := strings.FieldsFunc(plainSplit(filepath.Base(file)), func(c rune) bool { return c < 'a' || c > 'z' })
	return strings.Contains(" "+strings.Join(words, " ")+" ", " "+strings.ReplaceAll(plainSplit(split), "_", " ")+" ")
}

var splitSpellings = strings.NewReplacer("validation", "val", "test-dev", "testdev", "test_dev", "testdev")

func plainSplit(name string) string { return splitSpellings.Replace(strings.ToLower(name)) }

// splitOf returns the usual split that a file's name has, if any.
func splitOf(file string) string {
	for _, split := range []string{"train", "val", "testdev", "test"} {
		if namesSplit(file, split) {
			return split
		}
	}
	return ""
}

// bareName returns a path's last part, without its extension or .gz. The path may be from Windows.
func bareName(path string) string {
	name := path[strings.LastIndexAny(path, `/\`)+1:]
	if strings.EqualFold(filepath.Ext(name), ".gz") {
		name = name[:len(name)-len(".gz")]
	}
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// folderName returns the name of the folder that a file is in.
func folderName(file string) string {
	absolute, _ := filepath.Abs(file)
	return filepath.Base(filepath.Dir(absolute))
}

// narrow keeps the elements that pass a test, and reports whether any do. If none do, it keeps all.
func narrow[T any](all []T, passes func(T) bool) ([]T, bool) {
	if !slices.ContainsFunc(all, passes) {
		return all, false
	}
	return slices.DeleteFunc(all, func(element T) bool { return !passes(element) }), true
}
