package picture

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
)

// maxTiles bounds the grids that a checkpoint may ask for.
const maxTiles = 256

// clipDefaults are the settings of CLIP's processor, which the others start from.
func clipDefaults() config {
	return config{
		DoResize: true, Size: extent{"shortest_edge": 224}, Resample: Bicubic,
		DoCenterCrop: true, CropSize: extent{"height": 224, "width": 224},
		DoRescale: true, RescaleFactor: 1.0 / 255, DoNormalize: true,
		Mean: channels{0.48145466, 0.4578275, 0.40821073},
		Std:  channels{0.26862954, 0.26130258, 0.27577711},
	}
}

// LoadLLaVA reads the preprocessor of a LLaVA-1.5 checkpoint.
//
// Images are always padded to a square of the mean colour, as the model was trained and as
// LlavaImageProcessor does with do_pad=True. A centre crop would cut objects off.
func LoadLLaVA(dir string) (Preprocessor, error) { return load(dir, config.llava, clipDefaults()) }

// LoadLLaVANeXT reads the preprocessor of a LLaVA-NeXT checkpoint.
func LoadLLaVANeXT(dir string) (Preprocessor, error) {
	defaults := clipDefaults()
	defaults.Pinpoints = [][2]int{{336, 672}, {672, 336}, {672, 672}, {1008, 336}, {336, 1008}}
	return load(dir, config.llavaNeXT, defaults)
}

// LoadSmolVLM reads the preprocessor of a SmolVLM checkpoint.
func LoadSmolVLM(dir string) (Preprocessor, error) {
	return load(dir, config.smolVLM, config{
		DoResize: true, Size: extent{"longest_edge": 4 * 364}, Resample: Lanczos,
		DoSplit: true, MaxImageSize: extent{"longest_edge": 364},
		DoRescale: true, RescaleFactor: 1.0 / 255, DoNormalize: true,
		Mean: channels{0.5, 0.5, 0.5},
		Std:  channels{0.5, 0.5, 0.5},
	})
}

// LoadInternVL reads the preprocessor of an InternVL checkpoint in transformers' layout.
// It splits images whatever crop_to_patches says, as InternVLProcessor does.
func LoadInternVL(dir string) (Preprocessor, error) {
	defaults := clipDefaults()
	defaults.Size, defaults.DoCenterCrop, defaults.MinTiles, defaults.MaxTiles = extent{"height": 384, "width": 384}, false, 1, 12
	return load(dir, config.internVL, defaults)
}

// OriginalInternVL returns the preprocessor that InternVL's own code builds, for a side and the least and most tiles.
func OriginalInternVL(side, least, most int) (Preprocessor, error) {
	c := clipDefaults()
	c.Size, c.DoCenterCrop, c.MinTiles, c.MaxTiles = extent{"shortest_edge": side}, false, least, most
	c.Mean, c.Std = channels{0.485, 0.456, 0.406}, channels{0.229, 0.224, 0.225}
	return c.internVL()
}

// LoadQwen reads the preprocessor of a Qwen2.5-VL checkpoint.
func LoadQwen(dir string) (Preprocessor, error) {
	defaults := clipDefaults()
	defaults.Size, defaults.PatchSize, defaults.MergeSize = extent{"shortest_edge": 56 * 56, "longest_edge": 28 * 28 * 1280}, 14, 2
	return load(dir, config.qwen, defaults)
}

// square interprets the settings of a processor that makes square tiles of one size.
func (c config) square(classes ...string) (Preprocessor, error) {
	p, err := c.shared(classes...)
	p.Size = c.Size.squareSide()
	switch {
	case err != nil:
		return p, err
	case !c.DoResize:
		return p, notImplemented("do_resize", false, "true")
	case p.Size < 1 || p.Size > maxScaledSide:
		return p, notImplemented("size", c.Size, fmt.Sprintf("a square or a shortest_edge, of 1 to %d", maxScaledSide))
	case c.DoCenterCrop && c.CropSize.squareSide() != p.Size:
		return p, notImplemented("crop_size", c.CropSize, "equal to size")
	}
	return p, nil
}

func (c config) llava() (Preprocessor, error) {
	p, err := c.square("CLIPImageProcessor", "LlavaImageProcessor")
	p.Pad = true
	for channel, mean := range c.Mean {
		p.PadColor[channel] = uint8(mean * 255)
	}
	return p, err
}

func (c config) llavaNeXT() (Preprocessor, error) {
	p, err := c.square("LlavaNextImageProcessor")
	if err != nil {
		return p, err
	}
	p.Split, p.Scheme = true, AnyResolution
	for _, pinpoint := range c.Pinpoints {
		canvas := image.Pt(pinpoint[1], pinpoint[0])
		grid := canvas.Div(p.Size)
		if grid.Mul(p.Size) != canvas || min(grid.X, grid.Y) < 1 || max(grid.X, grid.Y, area(grid)) > maxTiles {
			return p, notImplemented("image_grid_pinpoints", c.Pinpoints, fmt.Sprintf("of 1 to %d whole tiles each", maxTiles))
		}
		p.Grids = append(p.Grids, grid)
	}
	if p.Grids == nil {
		return p, errors.New("image_grid_pinpoints is empty")
	}
	return p, nil
}

func (c config) smolVLM() (Preprocessor, error) {
	p, err := c.shared("Idefics3ImageProcessor", "SmolVLMImageProcessor")
	if err != nil {
		return p, err
	}
	p.Size, p.Split, p.LongestEdge = c.MaxImageSize["longest_edge"], c.DoSplit, c.Size["longest_edge"]
	switch {
	case p.Size < 1 || p.Size > maxScaledSide:
		return p, notImplemented("max_image_size", c.MaxImageSize, fmt.Sprintf("a longest_edge of 1 to %d", maxScaledSide))
	case !c.DoResize:
		p.LongestEdge = 0
	case p.LongestEdge < 1:
		return p, notImplemented("size", c.Size, "a positive longest_edge")
	}
	return p, nil
}

func (c config) internVL() (Preprocessor, error) {
	p, err := c.square("GotOcr2ImageProcessor")
	if err != nil {
		return p, err
	}
	if c.MinTiles < 1 || c.MaxTiles < c.MinTiles || c.MaxTiles > maxTiles {
		return p, notImplemented("the range of tiles", [2]int{c.MinTiles, c.MaxTiles}, fmt.Sprintf("within 1 to %d", maxTiles))
	}
	p.Split, p.Scheme = true, ClosestAspect
	for cols := 1; cols <= c.MaxTiles; cols++ {
		for rows := (c.MinTiles + cols - 1) / cols; rows*cols <= c.MaxTiles; rows++ {
			p.Grids = append(p.Grids, image.Pt(cols, rows))
		}
	}
	slices.SortStableFunc(p.Grids, func(a, b image.Point) int { return area(a) - area(b) })
	return p, nil
}

func (c config) qwen() (Preprocessor, error) {
	const tileCells = 16 // along the side of the square that stands in for the model's own sizes when nothing is split
	p, err := c.shared("Qwen2VLImageProcessor", "Qwen2_5_VLImageProcessor")
	p.Split, p.Scheme, p.Cell = true, NativeSize, c.PatchSize*c.MergeSize
	p.MinPixels, p.MaxPixels = cmp.Or(c.MinPixels, c.Size["shortest_edge"]), cmp.Or(c.MaxPixels, c.Size["longest_edge"])
	switch {
	case err != nil:
		return p, err
	case !c.DoResize:
		return p, notImplemented("do_resize", false, "true")
	case p.Cell < 1 || p.Cell > maxScaledSide:
		return p, notImplemented("patch_size × merge_size", p.Cell, "positive")
	case p.MinPixels < 1 || p.MaxPixels < max(p.MinPixels, p.Cell*p.Cell) || p.MaxPixels > 1<<27:
		return p, notImplemented("the range of pixels", [2]int{p.MinPixels, p.MaxPixels}, "positive, in order, and from one cell to 134 million")
	}
	p.Size = min(tileCells, int(math.Sqrt(float64(p.MaxPixels)))/p.Cell) * p.Cell
	return p, nil
}
