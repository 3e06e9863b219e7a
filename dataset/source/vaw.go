package source

import (
	"fmt"
	"path/filepath"
	"slices"
)

type vawRecord struct {
	ImageID  id          `json:"image_id"`
	ID       id          `json:"instance_id"`
	Box      numbers     `json:"instance_bbox"`
	Polygons vawPolygons `json:"instance_polygon"`
	Name     label       `json:"object_name"`
	Has      []label     `json:"positive_attributes"`
	Lacks    []label     `json:"negative_attributes"`
}

// vawPolygons is [[[x, y], ...], ...], kept as COCO's [[x, y, ...], ...].
type vawPolygons segmentation

func (p *vawPolygons) UnmarshalJSON(data []byte) error {
	const pointDepth = 3
	depth := 0
	flat := slices.DeleteFunc(slices.Clone(data), func(character byte) bool {
		switch character {
		case '[':
			depth++
			return depth == pointDepth
		case ']':
			depth--
			return depth+1 == pointDepth
		}
		return false
	})
	return (*segmentation)(p).UnmarshalJSON(flat)
}

// vawObject is an instance that waits for its photo's size.
type vawObject struct {
	Origin
	Instance
}

// readVAW reads a file of objects, with the attributes that each was verified to have or to lack.
func readVAW(in *input) ([]Image, error) {
	words := wordPool{}
	types, err := readVAWTypes(in, words)
	if err != nil {
		return nil, err
	}
	var images []Image
	objects, index := map[string][]vawObject{}, -1
	err = in.records(in.Path, func(origin Origin, data []byte) error {
		index++
		var record vawRecord
		if in.reject(origin.decode(data, &record)) {
			return nil
		}
		origin, name := origin.withID(record.ID), string(record.ImageID)
		if name == "" {
			in.reject(origin.Reject(Malformed, "an object needs an image_id"))
			return nil
		}
		if objects[name] == nil {
			images = append(images, Image{Origin: origin, ImageFile: in.file(name), IDs: []string{GenomeID(name)}})
		}
		objects[name] = append(objects[name], vawObject{origin, Instance{
			Class:   words.word(record.Name),
			Box:     sizedBox(record.Box...),
			Outline: Outline{shape: segmentation(record.Polygons), index: index, id: record.ID},
			Traits:  &Traits{Has: words.attributes(nil, record.Has, types), Lacks: words.attributes(nil, record.Lacks, types)},
		}})
		return nil
	})
	if err != nil {
		return nil, err
	}

	images, err = readEach(in, images, in.measureGenomePhoto)
	var photos photoSet
	for _, image := range images {
		photo := photos.gather(id(image.Name), image)
		for _, object := range objects[image.Name] {
			in.reject(photo.addObject(object.Origin, "", object.Instance))
		}
	}
	return photos.images(true), err
}

// measureGenomePhoto finds which of Visual Genome's two folders holds a photo, and measures it.
func (in *input) measureGenomePhoto(image Image) (Image, *Problem) {
	var problem *Problem
	for _, image.Folder = range []string{"VG_100K", "VG_100K_2"} {
		if problem = in.measure(&image); problem == nil || problem.Reason != MissingImage {
			break
		}
	}
	return image, problem
}

// readVAWTypes returns the type of each attribute. One that is listed under "other" has none, and
// neither has one that is under several, since a "light" bag may be so in tone or in weight.
func readVAWTypes(in *input, words wordPool) (map[string]string, error) {
	path, types := in.With, map[string]string{}
	if path == "" {
		if path = filepath.Join(filepath.Dir(in.Path), "attribute_types.json"); !isFile(path) {
			return nil, nil
		}
	}
	return types, in.members(path, func(key string, data []byte) error {
		var names []label
		if unmarshal(data, &names) != nil {
			return fmt.Errorf("%q is not a list of attributes, as in attribute_types.json", key)
		}
		for _, name := range names {
			attribute, kind := words.word(name), words.word(label(key))
			if other, listed := types[attribute]; kind == "other" || listed && other != kind {
				kind = ""
			}
			types[attribute] = kind
		}
		return nil
	})
}
