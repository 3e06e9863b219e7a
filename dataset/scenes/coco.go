package scenes

import "slices"

type cocoFile struct {
	Info        cocoInfo         `json:"info"`
	Categories  []cocoCategory   `json:"categories"`
	Images      []cocoImage      `json:"images"`
	Annotations []cocoAnnotation `json:"annotations"`
}

type cocoInfo struct {
	Description string `json:"description"`
}

type cocoCategory struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

type cocoImage struct {
	ID       int    `json:"id"`
	FileName string `json:"file_name"`
	Width    int    `json:"width"`
	Height   int    `json:"height"`
}

type cocoAnnotation struct {
	ID           int        `json:"id"`
	ImageID      int        `json:"image_id"`
	CategoryID   int        `json:"category_id"`
	Box          [4]float64 `json:"bbox"`
	Area         float64    `json:"area"`
	Crowd        int        `json:"iscrowd"`
	Segmentation []polygon  `json:"segmentation"` // the mask is their union
}

func newCOCOFile() *cocoFile {
	file := &cocoFile{Info: cocoInfo{Description: description}}
	for i, class := range categories {
		file.Categories = append(file.Categories, cocoCategory{ID: i + 1, Name: class.name})
	}
	return file
}

func (f *cocoFile) add(s scene, fileName string) {
	imageID := len(f.Images) + 1
	f.Images = append(f.Images, cocoImage{ID: imageID, FileName: fileName, Width: s.size.X, Height: s.size.Y})
	for _, o := range s.objects {
		box := o.figure.bounds()
		annotation := cocoAnnotation{
			ID:         len(f.Annotations) + 1,
			ImageID:    imageID,
			CategoryID: slices.Index(categories, o.class) + 1,
			Box:        [4]float64{box.X0, box.Y0, hundredths(box.Width()), hundredths(box.Height())},
			Area:       o.figure.area(),
		}
		for _, p := range o.figure {
			annotation.Segmentation = append(annotation.Segmentation, p.outline)
		}
		f.Annotations = append(f.Annotations, annotation)
	}
}
