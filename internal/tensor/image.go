package tensor

import "image"

var (
	linearly    = named("aten::upsample_linear1d")
	bicubic     = named("aten::upsample_bicubic2d")
	convolution = named("aten::conv2d")
	greater     = named("aten::gt.Scalar")
	padding     = named("aten::constant_pad_nd")
)

// Pad adds zeros after the given dimension, which counts back from the last at -1.
func (t Tensor) Pad(dim, count int) Tensor {
	sides := make([]int, -2*dim)
	sides[len(sides)-1] = count
	return t.apply(padding, sides)
}

// Convolve slides a square kernel of odd size over [batch, channels, height, width], and keeps the size.
func (t Tensor) Convolve(kernel Tensor) Tensor {
	margin := kernel.Size(-1) / 2
	return t.apply(convolution, kernel, nil, []int{1, 1}, []int{margin, margin})
}

// Stretch interpolates each row of a matrix to a new length, linearly between pixel centres.
func (t Tensor) Stretch(length int) Tensor {
	return t.Unsqueeze(0).apply(linearly, []int{length}, false).Squeeze(0)
}

// ResizeCubic interpolates [batch, channels, height, width] bicubically, between pixel centres.
func (t Tensor) ResizeCubic(size image.Point) Tensor {
	return t.apply(bicubic, []int{size.Y, size.X}, false)
}

// FromGray copies a whole grey image into a float32 tensor [height, width], with white as 1.
func (d *Device) FromGray(img *image.Gray) Tensor {
	return d.Load(store(Uint8, img.Pix, img.Rect.Dy(), img.Rect.Dx()), Float32).Scale(1.0 / 255)
}

// Positive returns the image of [height, width] that is non-zero where t is above 0, with its corner at origin.
func (t Tensor) Positive(origin image.Point) *image.Gray {
	size := image.Pt(t.Size(1), t.Size(0))
	return &image.Gray{Pix: t.apply(greater, 0).Store().Data, Stride: size.X, Rect: image.Rectangle{Max: size}.Add(origin)}
}
