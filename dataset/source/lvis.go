package source

import (
	"slices"
	"strings"
)

// markExhaustive says which classes each image of a file in COCO's form has in full.
//
// In COCO that is all. In LVIS and PACO it is those verified absent, and those present that are not
// marked incomplete. The sets of parts label some objects only, so nothing in them is absent.
func (f *cocoFile) markExhaustive(images []Image, classes map[id]string) {
	onlyParts := f.Format == "partimagenet" || f.Format == "pascal-part"
	verified := f.Format == "lvis" || f.Format == "paco" || slices.ContainsFunc(f.images, func(c cocoImage) bool { return c.Negatives != nil })
	all := map[string]bool{}
	for _, class := range classes {
		all[class] = true
	}
	for i, record := range f.images {
		image := &images[i]
		if image.Exhaustive = all; !verified && !onlyParts {
			continue
		}
		image.Exhaustive = map[string]bool{}
		for n, instance := range image.Instances {
			image.Instances[n].Stuff = onlyParts || strings.Contains(instance.Class, ":") // a part is only ever segmented
			image.Exhaustive[instance.Class] = true
		}
		if record.Negatives != nil {
			for _, absent := range *record.Negatives {
				if class, known := classes[absent]; known {
					image.Exhaustive[class] = true
				}
			}
		}
		for _, incomplete := range record.Incomplete {
			delete(image.Exhaustive, classes[incomplete])
		}
	}
}
