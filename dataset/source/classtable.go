package source

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	numberedClass  = regexp.MustCompile(`^(\d+)[\s:]+(.*)$`)
	classTableHead = regexp.MustCompile(`(?i)\bidx"? *([\t,;|])|([\t,;|]) *"?idx\b`)
)

// classTable reads the names of classes by number, from the source's second file or from the
// nearest file with the usual name above a label map.
func (in *input) classTable(usual, labelMap string) (map[int]string, error) {
	path := in.With
	for folder := labelMap; path == "" && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if beside := filepath.Join(filepath.Dir(folder), usual); isFile(beside) {
			path = beside
		}
	}
	if path == "" {
		return nil, fmt.Errorf("%s: there is no %s beside or above the label maps; name it by with=FILE", in.Path, usual)
	}
	var classes map[int]string
	lines, err := in.labelLines(path)
	if err == nil {
		classes, err = parseClassTable(lines)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return classes, nil
}

// parseClassTable reads lines such as "1: person", or a table with the columns Idx and Name.
func parseClassTable(lines []string) (map[int]string, error) {
	split := func(line string) (number, names string) {
		if match := numberedClass.FindStringSubmatch(line); match != nil {
			return match[1], match[2]
		}
		return "", ""
	}
	head := slices.IndexFunc(lines, classTableHead.MatchString)
	if head >= 0 {
		split = classColumns(lines[head])
	}
	classes := map[int]string{}
	for i, line := range lines {
		if i <= head || strings.Trim(line, "\t,;|\" ") == "" {
			continue
		}
		digits, names := split(line)
		number, name := parseNumber([]byte(digits)), firstSynonym(names)
		if number != math.Trunc(number) || name == "" {
			return nil, fmt.Errorf(`line %d: a class needs a number and a name, as "1: person" or in columns headed Idx and Name`, i+1)
		}
		if taken := classes[int(number)]; taken != "" {
			return nil, fmt.Errorf("line %d: %v is already the number of %q", i+1, number, taken)
		}
		classes[int(number)] = name
	}
	if len(classes) == 0 {
		return nil, errors.New("it lists no class")
	}
	return classes, nil
}

// classColumns returns a function that picks two cells from each row under a heading. A missing one is empty.
func classColumns(heading string) func(line string) (number, names string) {
	match := classTableHead.FindStringSubmatch(heading)
	cells := func(line string) []string {
		table := csv.NewReader(strings.NewReader(line))
		table.Comma, table.LazyQuotes = rune(cmp.Or(match[1], match[2])[0]), true
		row, _ := table.Read()
		return row
	}
	titles := cells(heading)
	return func(line string) (number, names string) {
		byTitle := map[string]string{}
		for i, cell := range cells(line) {
			if i < len(titles) {
				byTitle[strings.ToLower(strings.TrimSpace(titles[i]))] = cell
			}
		}
		return byTitle["idx"], byTitle["name"]
	}
}

func firstSynonym(names string) string {
	if end := strings.IndexAny(names, ",;"); end >= 0 {
		names = names[:end]
	}
	return strings.TrimSpace(names)
}
