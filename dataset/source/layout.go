package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// The steps below serve the formats that keep a file for each image, in a known layout of folders.

const maxLabelFileBytes = 64 << 20

// filesUnder lists the files that pass a test, at any depth and in order, but for hidden ones.
// A root that is itself a file is listed whatever its name.
func (in *input) filesUnder(root string, wanted func(name string) bool) (paths []string, err error) {
	if root, err = filepath.Abs(root); err != nil || isFile(root) {
		return []string{root}, err
	}
	// With the separator, a root that is a link is followed.
	err = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := strings.HasPrefix(entry.Name(), ".") && filepath.Clean(path) != root
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if !hidden && !entry.IsDir() && wanted(entry.Name()) {
			paths = append(paths, path)
		}
		return in.ctx.Err()
	})
	return paths, err
}

// endingIn returns a test for names with a suffix, in any case.
func endingIn(suffix string) func(name string) bool {
	return func(name string) bool { return strings.HasSuffix(strings.ToLower(name), suffix) }
}

// bareName returns a file's name without its folder or extension.
func bareName(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// wholeFile is the origin of an image that has a file to itself.
func wholeFile(path string) Origin { return Origin{File: path, Record: "image " + bareName(path)} }

// cutAtFolder splits a path around the last of its folders that has a name, in any case.
func cutAtFolder(folder, name string) (above, below string, found bool) {
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if strings.EqualFold(filepath.Base(folder), name) {
			return filepath.Dir(folder), below, true
		}
		below = filepath.Join(filepath.Base(folder), below)
	}
	return "", "", false
}

// inAnnotations picks the files that lie in an annotations folder below the source's own.
func (in *input) inAnnotations(paths []string) []string {
	root, _ := filepath.Abs(in.Path)
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, _, found := cutAtFolder(filepath.Dir(strings.TrimPrefix(path, root)), "annotations")
		return !found
	})
}

// annotationFiles lists the source's files with an extension: those in annotations folders, or else all.
func (in *input) annotationFiles(extension string) ([]string, error) {
	paths, err := in.filesUnder(in.Path, endingIn(extension))
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("%s: there is no %s file in it", in.Path, extension)
	}
	if inside := in.inAnnotations(paths); len(inside) > 0 {
		paths = inside
	}
	return paths, err
}

// photoAmong gives an image the first of some files that is there. Those with no root are passed over.
func (in *input) photoAmong(image *Image, files ...ImageFile) *Problem {
	var first *Problem
	for _, file := range files {
		if file.Root == "" {
			continue
		}
		_, problem := in.finder.Find(file)
		if problem == nil {
			image.ImageFile = file
			return nil
		}
		if first == nil || (first.Reason == MissingImage && problem.Reason == AmbiguousImage) {
			first = problem
		}
	}
	first.Origin = image.Origin
	return first
}

// labelText reads a whole file as [input.text] does. Errors do not name it.
func (in *input) labelText(path string) (data []byte, err error) {
	err = in.text(path, func(text io.Reader) error {
		if data, err = io.ReadAll(io.LimitReader(text, maxLabelFileBytes+1)); len(data) > maxLabelFileBytes {
			return fmt.Errorf("the file is over the limit of %d MiB", maxLabelFileBytes>>20)
		}
		return err
	})
	return data, cmp.Or(errors.Unwrap(err), err)
}

// labelLines returns a file's lines without the space around them.
func (in *input) labelLines(path string) ([]string, error) {
	data, err := in.labelText(path)
	lines := strings.Split(lineEnds.Replace(string(data)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return lines, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// labelJSON decodes an image's own JSON file. ReasonSeg and ADE20K have some in Windows-1252.
func (in *input) labelJSON(origin Origin, record any) *Problem {
	data, err := in.labelText(origin.File)
	if err == nil && !utf8.Valid(data) {
		data, err = charmap.Windows1252.NewDecoder().Bytes(data)
	}
	if err == nil {
		err = unmarshal(data, record)
	}
	if err != nil {
		return origin.Reject(Malformed, "%s", describe(err))
	}
	return nil
}
