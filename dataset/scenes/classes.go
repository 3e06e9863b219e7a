package scenes

import "image/color"

func rgb(hex uint32) color.RGBA {
	return color.RGBA{uint8(hex >> 16), uint8(hex >> 8), uint8(hex), 255}
}

var (
	black  = rgb(0x222222)
	blue   = rgb(0x1e5fd6)
	brown  = rgb(0x7a4a21)
	cream  = rgb(0xfbe9c0)
	glass  = rgb(0xcdeeff)
	green  = rgb(0x1f7a2e)
	grey   = rgb(0xbbbbbb)
	orange = rgb(0xff8a1e)
	pink   = rgb(0xff5fa8)
	purple = rgb(0x8a35c9)
	red    = rgb(0xd62828)
	water  = rgb(0x3d9be0)
	white  = rgb(0xffffff)
	yellow = rgb(0xffd51e)
)

// A class is a kind of object. Its figure is drawn on a grid of about 100 by 100.
type class struct {
	name      string
	figure    figure
	favourite *class // the landmark that a target is usually found by; nil for a landmark
	flies     bool
	floats    bool
}

var (
	house = &class{name: "house", figure: figure{
		{brown, rectangle(68, 6, 78, 32)},
		{cream, rectangle(10, 42, 90, 96)},
		{red, polygon{0, 44, 50, 0, 100, 44}},
		{brown, rectangle(42, 62, 58, 96)},
		{yellow, disc(54, 80, 1.5)},
		{blue, rectangle(17, 54, 35, 72)}, {white, rectangle(25, 54, 27, 72)}, {white, rectangle(17, 62, 35, 64)},
		{blue, rectangle(65, 54, 83, 72)}, {white, rectangle(73, 54, 75, 72)}, {white, rectangle(65, 62, 83, 64)},
	}}
	tree = &class{name: "tree", figure: figure{
		{brown, polygon{44, 50, 56, 50, 57, 92, 63, 100, 37, 100, 43, 92}},
		{green, disc(50, 22, 22)}, {green, disc(28, 34, 18)}, {green, disc(72, 34, 18)},
		{green, disc(34, 50, 16)}, {green, disc(66, 50, 16)}, {green, disc(50, 44, 18)},
	}}
	car = &class{name: "car", figure: figure{
		{blue, polygon{0, 24, 4, 19, 17, 18, 27, 2, 31, 0, 62, 0, 66, 2, 78, 18, 95, 21, 100, 27, 100, 40, 0, 40}},
		{glass, polygon{23, 18, 31, 4, 45, 4, 45, 18}}, {glass, polygon{49, 18, 49, 4, 62, 4, 72, 18}},
		{yellow, rectangle(93, 25, 99, 30)}, {red, rectangle(0, 25, 4, 30)},
		{black, disc(23, 40, 11)}, {grey, disc(23, 40, 5)},
		{black, disc(77, 40, 11)}, {grey, disc(77, 40, 5)},
	}}
	boat = &class{name: "boat", floats: true, figure: figure{
		{black, rectangle(49, 0, 52, 78)},
		{white, polygon{54, 8, 92, 70, 54, 70}}, {white, polygon{47, 18, 47, 70, 14, 70}},
		{red, polygon{49, 0, 49, 10, 35, 5}},
		{brown, polygon{0, 76, 100, 76, 84, 98, 16, 98}},
		{white, disc(34, 86, 3)}, {white, disc(50, 86, 3)}, {white, disc(66, 86, 3)},
	}}

	ball = &class{name: "ball", favourite: car, figure: football()}
	kite = &class{name: "kite", favourite: tree, flies: true, figure: figure{
		{black, polygon{49, 68, 51, 68, 46, 80, 55, 90, 49, 100, 47, 100, 52, 90, 43, 80}},
		{red, polygon{38, 76, 52, 84, 52, 76, 38, 84}}, {red, polygon{46, 86, 60, 94, 60, 86, 46, 94}},
		{purple, polygon{50, 0, 80, 26, 50, 70, 20, 26}},
		{orange, polygon{50, 0, 80, 26, 50, 26}}, {orange, polygon{20, 26, 50, 26, 50, 70}},
	}}
	flower = &class{name: "flower", favourite: house, figure: daisy()}

	landmarks = []*class{house, tree, car, boat}
	targets   = []*class{ball, kite, flower}
)

func football() figure {
	f := figure{{black, disc(50, 50, 50)}, {white, disc(50, 50, 48)}, {black, regular(5, 50, 50, 17, 0.75)}}
	for corner := range 5 {
		turn := 0.75 + float64(corner)/5
		x, y := around(50, 50, 39, turn)
		dx, dy := around(0, 0, 1, turn+0.25)
		seam := polygon{50 + dx, 50 + dy, x + dx, y + dy, x - dx, y - dy, 50 - dx, 50 - dy}
		f = append(f, part{black, seam}, part{black, regular(5, x, y, 12, turn+0.5)})
	}
	return f
}

func daisy() figure {
	f := figure{
		{green, rectangle(48, 40, 52, 100)},
		{green, polygon{50, 90, 58, 76, 74, 70, 66, 86}}, {green, polygon{50, 90, 42, 76, 26, 70, 34, 86}},
	}
	for petal := range 6 {
		x, y := around(50, 32, 20, float64(petal)/6)
		f = append(f, part{pink, disc(x, y, 12)})
	}
	return append(f, part{yellow, disc(50, 32, 12)})
}
