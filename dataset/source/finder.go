package source

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// ImageFile names an image within a folder.
type ImageFile struct {
	Root   string // the folder, which Name may not lead out of
	Name   string // with no extension, it means the image with that stem
	Folder string // a subfolder to try when the image is not directly in Root
}

var imageExtensions = []string{".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}

// IsImageName reports whether a file's extension is that of an image.
func IsImageName(name string) bool {
	return slices.Contains(imageExtensions, strings.ToLower(filepath.Ext(name)))
}

// stem returns an image's name without its extension.
func stem(name string) string {
	if IsImageName(name) {
		return strings.TrimSuffix(name, filepath.Ext(name))
	}
	return name
}

// A Finder finds the files that sources name. Its zero value is ready, and is safe for concurrent use.
type Finder struct {
	mutex    sync.Mutex
	listings map[string]map[string][]string // by folder, then by stem in lower case
}

var windowsDrive = regexp.MustCompile(`^[A-Za-z]:/`)

// Find returns an image's path. A name may differ from the file's in case, as it may on Windows,
// and a COCO photo may have the name of another release. The caller fills in the origin of a problem.
func (f *Finder) Find(file ImageFile) (string, *Problem) {
	root, _ := filepath.Abs(file.Root)
	name := slashed(file.Name)
	if relative, err := filepath.Rel(root, name); err == nil {
		name = relative
	}
	if !filepath.IsLocal(name) {
		return "", Origin{}.Reject(OutsideFolder, "%s: not within %s", file.Name, root)
	}
	names := []string{name}
	if file.Folder != "" {
		names = append(names, filepath.Join(file.Folder, name))
	}
	for rest := name; windowsDrive.MatchString(name) && strings.Contains(rest, "/"); names = append(names, rest) {
		_, rest, _ = strings.Cut(rest, "/")
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !filepath.IsLocal(name) })
	for _, name := range names {
		if path := filepath.Join(root, name); isFile(path) {
			return path, nil
		}
	}
	for _, name := range append(names, cocoNames(name)...) {
		switch paths := f.alike(filepath.Join(root, name)); len(paths) {
		case 0:
		case 1:
			return paths[0], nil
		default:
			return "", Origin{}.Reject(AmbiguousImage, "%s could mean %s", file.Name, strings.Join(paths, " or "))
		}
	}
	problem := Origin{}.Reject(MissingImage, "%s: %v", filepath.Join(root, name), fs.ErrNotExist)
	if file.Root == "" {
		problem.Detail += ", and no images folder was given"
	}
	return "", problem
}

// cocoNames lists where COCO's releases keep a photo.
func cocoNames(name string) (names []string) {
	number := cocoNumber(name)
	if number == "" {
		return nil
	}
	for _, folder := range []string{"", "train2017", "val2017"} {
		names = append(names, filepath.Join(folder, number+".jpg"))
	}
	for _, folder := range []string{"train2014", "val2014"} {
		old := fmt.Sprintf("COCO_%s_%s.jpg", folder, number)
		names = append(names, old, filepath.Join(folder, old))
	}
	return names
}

// alike returns the images whose name is a path's in any case, or whose stem is.
func (f *Finder) alike(path string) (paths []string) {
	folder, name := filepath.Split(path)
	for _, other := range f.listing(folder)[strings.ToLower(stem(name))] {
		if !IsImageName(name) || strings.EqualFold(name, other) {
			paths = append(paths, folder+other)
		}
	}
	return paths
}

func (f *Finder) listing(folder string) map[string][]string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if known, listed := f.listings[folder]; listed {
		return known
	}
	byStem := map[string][]string{}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if name := entry.Name(); IsImageName(name) {
			key := strings.ToLower(stem(name))
			byStem[key] = append(byStem[key], name)
		}
	}
	if f.listings == nil {
		f.listings = map[string]map[string][]string{}
	}
	f.listings[folder] = byStem
	return byStem
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
