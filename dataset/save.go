package dataset

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
)

const ownRows = "save"

// Save writes rows that a program has made as a dataset in out, in place of any earlier one there.
// Relative image paths start at the images folder. Image files are first read when training checks them.
func Save(ctx context.Context, out, images string, train, val []Example) (*Dataset, error) {
	j, err := startJob(ownRows, Options{Out: out, Images: images})
	if err != nil {
		return nil, err
	}
	defer j.close()
	rows := map[Split][]Example{Train: slices.Clone(train), Val: slices.Clone(val)}
	for _, split := range splits {
		for i, example := range rows[split] {
			if rows[split][i], err = toRow(example).example(); err != nil { // as a reader would find it
				return nil, fmt.Errorf("%s row %d: %w", split, i+1, err)
			}
			for n, image := range rows[split][i].Images {
				if image.Path != "" && !filepath.IsAbs(image.Path) {
					rows[split][i].Images[n].Path = filepath.Join(j.manifest.ImageRoot, image.Path)
				}
			}
		}
	}
	return j.save(ctx, func(emit func(Split, Example) error) error {
		for _, split := range splits {
			for _, example := range rows[split] {
				if err := emit(split, example); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
