package source

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// vocAnnotation holds direct children only, so a person's <part> is not an object.
type vocAnnotation struct {
	XMLName  xml.Name `xml:"annotation"`
	FileName string   `xml:"filename"`
	Width    []byte   `xml:"size>width"`
	Height   []byte   `xml:"size>height"`
	Objects  []struct {
		Name string `xml:"name"`
		XMin []byte `xml:"bndbox>xmin"`
		YMin []byte `xml:"bndbox>ymin"`
		XMax []byte `xml:"bndbox>xmax"`
		YMax []byte `xml:"bndbox>ymax"`
	} `xml:"object"`
}

// readVOC reads Pascal VOC's XML files: one, or all in a folder.
func readVOC(in *input) ([]Image, error) {
	paths, err := in.annotationFiles(".xml")
	if err != nil {
		return nil, err
	}
	images, err := readEach(in, paths, in.vocImage)
	if err != nil {
		return nil, err
	}
	shareVOCClasses(images)
	return images, in.markVOCSplits(images)
}

// vocHome returns the folder that holds Annotations, JPEGImages and ImageSets, and a file's subfolder in the first.
func vocHome(path string) (home, subfolder string) {
	if home, subfolder, found := cutAtFolder(filepath.Dir(path), "annotations"); found {
		return home, subfolder
	}
	return filepath.Dir(filepath.Dir(path)), ""
}

func (in *input) vocImage(path string) (Image, *Problem) {
	image := Image{Origin: wholeFile(path)}
	var record vocAnnotation
	data, err := in.labelText(path)
	if err == nil {
		dec := xml.NewDecoder(bytes.NewReader(data))
		dec.CharsetReader = decodeXMLCharset
		err = dec.Decode(&record)
	}
	if errors.Is(err, io.EOF) {
		return image, image.Reject(Malformed, "the file has no <annotation>")
	}
	if err != nil {
		return image, image.Reject(Malformed, "%v", err)
	}
	if problem := in.photoAmong(&image, in.vocPlaces(path, strings.TrimSpace(record.FileName))...); problem != nil {
		return image, problem
	}
	if width, height := number(parseNumber(record.Width)), number(parseNumber(record.Height)); isPixelCount(width) && isPixelCount(height) {
		image.Width, image.Height = int(width), int(height)
	} else if problem := in.measure(&image); problem != nil {
		return image, problem
	}
	for i, object := range record.Objects {
		// Corners count pixels from 1, and include the last. Some tools write 0 for the first.
		box, problem := image.clip(geom.Box{X0: max(parseNumber(object.XMin)-1, 0), Y0: max(parseNumber(object.YMin)-1, 0),
			X1: parseNumber(object.XMax), Y1: parseNumber(object.YMax)})
		class := strings.TrimSpace(object.Name)
		if class == "" {
			problem = image.Reject(Malformed, "an object needs a <name>")
		}
		if problem != nil {
			problem.Record = fmt.Sprintf("object %d", i+1)
			return image, problem
		}
		image.Instances = append(image.Instances, Instance{Class: class, Box: box})
	}
	return image, nil
}

func decodeXMLCharset(name string, text io.Reader) (io.Reader, error) {
	if strings.HasPrefix(strings.ToLower(name), "utf") {
		return text, nil // it was decoded by its byte-order mark, or its prolog could not have been read
	}
	charset, err := htmlindex.Get(name)
	if err != nil {
		return nil, err
	}
	return charset.NewDecoder().Reader(text), nil
}

// vocPlaces lists where an XML file's photo may be. Renaming both leaves <filename> stale, so the
// XML file's own stem comes first where they differ.
func (in *input) vocPlaces(path, fileName string) (files []ImageFile) {
	names := []string{bareName(path)}
	if strings.EqualFold(stem(fileName), names[0]) {
		names = []string{fileName, names[0]}
	} else if fileName != "" {
		names = append(names, fileName)
	}
	home, subfolder := vocHome(path)
	for _, root := range []string{in.Images, filepath.Join(home, "JPEGImages"), filepath.Dir(path), filepath.Join(home, "images")} {
		for _, name := range names {
			files = append(files, ImageFile{Root: root, Name: name, Folder: subfolder})
		}
	}
	return files
}

// shareVOCClasses makes each class exhaustive everywhere. Names are typed, so "Dog" and "dog" take the first spelling.
func shareVOCClasses(images []Image) {
	classes, spellings := map[string]bool{}, map[string]string{}
	for i, image := range images {
		images[i].Exhaustive = classes
		for j, instance := range image.Instances {
			key := strings.ToLower(instance.Class)
			if spellings[key] == "" {
				spellings[key], classes[instance.Class] = instance.Class, true
			}
			image.Instances[j].Class = spellings[key]
		}
	}
}

func (in *input) markVOCSplits(images []Image) error {
	byHome := map[string]map[string]Mark{}
	for i, image := range images {
		home, subfolder := vocHome(image.File)
		if byHome[home] == nil {
			marks, err := in.vocMarks(home)
			if err != nil {
				return err
			}
			byHome[home] = marks
		}
		name := strings.ToLower(bareName(image.File))
		images[i].Mark = max(byHome[home][name], byHome[home][filepath.Join(strings.ToLower(subfolder), name)])
	}
	return nil
}

// vocMarks returns the marks of the stems that ImageSets lists, in lower case.
func (in *input) vocMarks(home string) (map[string]Mark, error) {
	marks := map[string]Mark{}
	for mark, name := range map[Mark]string{Val: "val.txt", Test: "test.txt"} {
		list := filepath.Join(home, "ImageSets", "Main", name)
		lines, err := in.labelLines(list)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s: %w", list, err)
		}
		for _, line := range lines {
			key := strings.ToLower(stem(slashed(line)))
			marks[key] = max(marks[key], mark)
		}
	}
	return marks, nil
}
