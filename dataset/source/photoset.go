package source

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/internal/geom"
)

// A photoSet gathers the records of each photo, for formats that scatter them. Its zero value is ready.
type photoSet struct {
	photos []*gatheredPhoto // in the order of their first records
	byKey  map[id]*gatheredPhoto
}

// A gatheredPhoto is an image whose instances are known by the ids that its source gives them.
type gatheredPhoto struct {
	Image
	instanceOf map[id]int
}

// gather returns the photo with a key, which starts as the given image if it is new.
func (s *photoSet) gather(key id, image Image) *gatheredPhoto {
	if s.byKey == nil {
		s.byKey = map[id]*gatheredPhoto{}
	}
	if s.byKey[key] == nil {
		s.byKey[key] = &gatheredPhoto{Image: image, instanceOf: map[id]int{}}
		s.photos = append(s.photos, s.byKey[key])
	}
	return s.byKey[key]
}

// images returns the photos that have a query, and those with only instances too if unasked is set.
func (s *photoSet) images(unasked bool) (images []Image) {
	for _, photo := range s.photos {
		if len(photo.Queries) > 0 || unasked && len(photo.Instances) > 0 {
			images = append(images, photo.Image)
		}
	}
	return images
}

// addObject adds an instance to a photo whose size is known.
func (p *gatheredPhoto) addObject(origin Origin, key id, instance Instance) (problem *Problem) {
	if instance.Class == "" {
		return origin.Reject(Malformed, "an object needs a name")
	}
	if instance.Box, problem = p.clipSolid(origin, instance.Box); problem != nil {
		return problem
	}
	if key != "" {
		p.instanceOf[key] = len(p.Instances)
	}
	p.Instances = append(p.Instances, instance)
	return nil
}

// include returns the index of the instance with this class and box, and adds it if there is none.
func (p *gatheredPhoto) include(instance Instance) int {
	key := id(fmt.Sprint(instance.Class, instance.Box))
	if _, known := p.instanceOf[key]; !known {
		p.instanceOf[key], p.Instances = len(p.Instances), append(p.Instances, instance)
	}
	return p.instanceOf[key]
}

// targets returns the instances of those ids that are known, each once.
func (p *gatheredPhoto) targets(keys []id) (targets []int) {
	for _, key := range keys {
		if index, known := p.instanceOf[key]; known && !slices.Contains(targets, index) {
			targets = append(targets, index)
		}
	}
	return targets
}

// clipSolid is [Image.clip] for a box that must have an area. A problem is with the box's own record.
func (i *Image) clipSolid(origin Origin, box geom.Box) (geom.Box, *Problem) {
	inside, problem := i.clip(box)
	switch {
	case problem != nil:
		problem.Origin = origin
	case inside.Area() == 0:
		problem = origin.Reject(BadBox, "a box has no area")
	}
	return inside, problem
}

// sizedImage returns an image with the size that its record gives.
func sizedImage(origin Origin, file ImageFile, width, height number) (Image, *Problem) {
	if !isPixelCount(width) || !isPixelCount(height) {
		return Image{}, origin.Reject(Malformed, "width and height must be positive whole numbers")
	}
	return Image{Origin: origin, ImageFile: file, Width: int(width), Height: int(height)}, nil
}

// sizedBox reads [x, y, width, height]. Any other list gives a box that [Image.clip] refuses.
func sizedBox(values ...float64) geom.Box {
	if len(values) != 4 {
		return geom.Box{X0: math.NaN()}
	}
	return geom.Sized(values[0], values[1], values[2], values[3])
}

// withID adds a record's own id, if it has one, to its place in the file.
func (o Origin) withID(key id) Origin {
	if key != "" {
		o.Record += " (id " + string(key) + ")"
	}
	return o
}

// part returns the origin of something within a record, such as one of its objects.
func (o Origin) part(kind string, key id) Origin {
	o.Record = strings.TrimSpace(o.Record + ", " + kind + " " + string(key))
	return o
}

// decode unmarshals the record at this origin.
func (o Origin) decode(data []byte, record any) *Problem {
	if err := unmarshal(data, record); err != nil {
		return o.Reject(Malformed, "%s", describe(err))
	}
	return nil
}

// trimmed returns a label without the white space around it.
func (l label) trimmed() string { return strings.TrimSpace(string(l)) }
