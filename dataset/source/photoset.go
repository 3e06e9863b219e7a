package source

import (
	"fmt"
	"slices"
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
