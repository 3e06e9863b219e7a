package source

import (
	"fmt"
	"path/filepath"
	"slices"
)

const adeSegSuffix = "_seg.png"

// adeRecord is an image's JSON file in the full release.
type adeRecord struct {
	Annotation struct {
		Objects []struct {
			Name  label  `json:"name"`
			Value number `json:"name_ndx"`
			Parts struct {
				Level number `json:"part_level"`
			} `json:"parts"`
		} `json:"object"`
	} `json:"annotation"`
}

// readADE20K reads the label maps of the 150-class challenge, and the images of the full release.
func readADE20K(in *input) ([]Image, error) {
	paths, err := in.filesUnder(in.Path, endingIn(".png"))
	if err != nil {
		return nil, err
	}
	isSeg := endingIn(adeSegSuffix)
	segs := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !isSeg(path) })
	// The full release has other PNGs, of parts and of single instances.
	if inside := in.inAnnotations(paths); len(inside) > 0 || len(segs) > 0 {
		paths = slices.DeleteFunc(inside, isSeg)
	}
	if len(paths)+len(segs) == 0 {
		return nil, fmt.Errorf("%s: there is no PNG label map or %s file in it", in.Path, adeSegSuffix)
	}
	images, err := readEach(in, segs, in.adeImage)
	if err != nil || len(paths) == 0 {
		return images, err
	}
	classes, err := in.classTable("objectInfo150.txt", paths[0])
	if err != nil {
		return nil, err
	}
	classes[0] = ""
	challenge, err := in.readLabelMaps(paths, legend{classes: classes})
	return append(images, challenge...), err
}

// adeImage reads an image of the full release. Its vocabulary is open, so no class is known to be absent.
func (in *input) adeImage(seg string) (Image, *Problem) {
	base := seg[:len(seg)-len(adeSegSuffix)]
	image, name := Image{Origin: wholeFile(base + ".json")}, filepath.Base(base)
	var record adeRecord
	if problem := in.labelJSON(image.Origin, &record); problem != nil {
		return image, problem
	}
	if problem := in.photoAmong(&image, in.file(name), ImageFile{Root: filepath.Dir(seg), Name: name}); problem != nil {
		return image, problem
	}
	classes, parts := map[int]string{}, map[string]bool{}
	for _, object := range record.Annotation.Objects {
		class := firstSynonym(string(object.Name))
		classes[int(object.Value)], parts[class] = class, parts[class] || object.Parts.Level > 0
	}
	classes[0] = ""
	problem := legend{classes, func(red, green uint8) uint16 { return uint16(red/10)<<8 + uint16(green) }}.addAreas(&image, seg)
	image.Exhaustive = map[string]bool{}
	for _, instance := range image.Instances {
		if !parts[instance.Class] { // the map leaves out a door that is part of a building
			image.Exhaustive[instance.Class] = true
		}
	}
	return image, problem
}
