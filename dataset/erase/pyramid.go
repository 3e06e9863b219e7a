package erase

import (
	"image"
	"image/color"
)

// sweeps of smoothing at each level remove the squares that the coarser ones leave.
const sweeps = 8

// shade is red, green, blue and alpha, premultiplied and out of 65535.
type shade [4]float32

var grey = shade{0x8080, 0x8080, 0x8080, 0xffff}

// toward moves a share of the way to another shade.
func (s shade) toward(other shade, share float32) shade {
	for i := range s {
		s[i] += (other[i] - s[i]) * share
	}
	return s
}

func (s shade) color() color.RGBA64 {
	return color.RGBA64{R: uint16(s[0] + 0.5), G: uint16(s[1] + 0.5), B: uint16(s[2] + 0.5), A: uint16(s[3] + 0.5)}
}

// cell is the mean of the known pixels in a square, and their number.
type cell struct {
	shade
	known float32
}

// level is an image at one scale of a pyramid.
type level struct {
	size  image.Point
	cells []cell
}

// halve returns the level whose cells each sum up two by two of a finer one's.
func halve(size image.Point, at func(x, y int) cell) level {
	half := level{size: size.Add(image.Pt(1, 1)).Div(2)}
	half.cells = make([]cell, half.size.X*half.size.Y)
	for y := range size.Y {
		for x := range size.X {
			if fine, sum := at(x, y), half.at(x/2, y/2); fine.known > 0 {
				sum.known += fine.known
				sum.shade = sum.toward(fine.shade, fine.known/sum.known)
			}
		}
	}
	return half
}

// at returns the cell nearest to a place.
func (l level) at(x, y int) *cell {
	return &l.cells[min(max(y, 0), l.size.Y-1)*l.size.X+min(max(x, 0), l.size.X-1)]
}

// enlarged interpolates the shade at a place of the next finer level.
func (l level) enlarged(x, y int) shade {
	nearX, nearY := x/2, y/2
	farX, farY := nearX+x%2*2-1, nearY+y%2*2-1
	row := func(y int) shade { return l.at(nearX, y).toward(l.at(farX, y).shade, 0.25) }
	return row(nearY).toward(row(farY), 0.25)
}

// fill gives each cell with no known pixel a shade: first the coarser level's, and then the mean of its neighbours.
func (l level) fill() {
	var unknown []image.Point
	for i, c := range l.cells {
		if c.known == 0 {
			unknown = append(unknown, image.Pt(i%l.size.X, i/l.size.X))
		}
	}
	if len(unknown) == 0 {
		return
	}
	if len(l.cells) == 1 {
		l.cells[0].shade = grey
		return
	}
	coarse := halve(l.size, func(x, y int) cell { return *l.at(x, y) })
	coarse.fill()
	for _, p := range unknown {
		l.at(p.X, p.Y).shade = coarse.enlarged(p.X, p.Y)
	}
	for range sweeps {
		for _, p := range unknown {
			across := l.at(p.X-1, p.Y).toward(l.at(p.X+1, p.Y).shade, 0.5)
			down := l.at(p.X, p.Y-1).toward(l.at(p.X, p.Y+1).shade, 0.5)
			l.at(p.X, p.Y).shade = across.toward(down, 0.5)
		}
	}
}
