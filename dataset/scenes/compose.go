package scenes

import (
	"image"
	"image/color"
	"math/rand/v2"
	"slices"

	"github.com/fovea-vlm/fovea/internal/geom"
)

const (
	width, height = 640, 480
	columns       = 3 // each holds one large object

	largeTargetChance = 0.75
	tinyTargetChance  = 0.7
	favouriteChance   = 0.85 // that a target's favourite landmark is in the scene
)

var (
	skies   = []color.RGBA{rgb(0xa9dcf7), rgb(0x8fcdf2), rgb(0xbfe3f5)}
	grasses = []color.RGBA{rgb(0x8fd16a), rgb(0xa5d977), rgb(0x84c777)}
)

// A scene is an unannotated backdrop with objects in front of it. No class appears twice.
type scene struct {
	size     image.Point
	backdrop figure
	objects  []object
}

type object struct {
	class  *class
	figure figure
}

// A composer makes the random choices of one scene.
type composer struct {
	*rand.Rand
	scene
}

func compose(rng *rand.Rand, scale float64) scene {
	c := composer{Rand: rng}
	horizon := c.between(190, 230)
	c.backdrop = figure{
		{skies[c.IntN(len(skies))], rectangle(0, 0, width, height)},
		{grasses[c.IntN(len(grasses))], rectangle(0, horizon, width, height)},
	}
	large, tiny := c.cast()
	for column, class := range large {
		c.addLarge(class, (float64(column)+0.5)*width/columns+c.between(-8, 8))
	}
	c.enlarge(scale)
	if tiny != nil {
		c.addTiny(tiny, scale)
	}
	return c.scene
}

func (s *scene) enlarge(scale float64) {
	s.size, s.backdrop = image.Pt(int(width*scale), int(height*scale)), s.backdrop.times(scale)
	for i, o := range s.objects {
		s.objects[i].figure = o.figure.times(scale)
	}
}

// cast chooses the large objects from left to right, and the tiny one if there is one.
// Targets are large in some scenes, so that a class's name does not say whether it can be seen.
func (c *composer) cast() (large []*class, tiny *class) {
	chosen := c.shuffled(targets)
	var present []*class
	if c.Float64() < tinyTargetChance {
		tiny, present = chosen[0], append(present, chosen[0])
	}
	if c.Float64() < largeTargetChance {
		large, present = append(large, chosen[1]), append(present, chosen[1])
	}
	for _, target := range present {
		if c.Float64() < favouriteChance {
			large = append(large, target.favourite)
		}
	}
	for _, landmark := range c.shuffled(landmarks) {
		if len(large) < columns && !slices.Contains(large, landmark) {
			large = append(large, landmark)
		}
	}
	return c.shuffled(large), tiny
}

func (c *composer) addLarge(class *class, x float64) {
	size, base := c.between(160, 190), c.between(300, 430)
	switch {
	case class.flies:
		base = size + c.between(8, 30)
	case class == ball:
		size = c.between(110, 140)
	case class.floats:
		c.backdrop = append(c.backdrop, pond(x, base))
	}
	c.objects = append(c.objects, object{class, class.figure.place(x, base, size)})
}

func pond(x, y float64) part {
	outline := disc(0, 0, 1)
	for i := 0; i < len(outline); i += 2 {
		outline[i], outline[i+1] = x+108*outline[i], y-12+34*outline[i+1]
	}
	return part{water, outline}
}

// addTiny puts a target just above or below its favourite landmark, or else another one.
func (c *composer) addTiny(target *class, scale float64) {
	var anchor geom.Box
	for _, o := range c.objects {
		if o.class == target.favourite || (anchor.Area() == 0 && o.class.favourite == nil) {
			anchor = o.figure.bounds()
		}
	}
	size, gap := c.between(12, 16), c.between(8, 24)*scale
	x, base := c.between(anchor.X0+30*scale, anchor.X1-30*scale), anchor.Y1+gap+size
	if target.flies {
		base = anchor.Y0 - gap
	}
	c.objects = append(c.objects, object{target, target.figure.place(x, base, size)})
}

func (c *composer) between(low, high float64) float64 { return low + (high-low)*c.Float64() }

func (c *composer) shuffled(classes []*class) []*class {
	classes = slices.Clone(classes)
	c.Shuffle(len(classes), func(i, j int) { classes[i], classes[j] = classes[j], classes[i] })
	return classes
}

func (s scene) render() image.Image {
	canvas := image.NewRGBA(image.Rectangle{Max: s.size})
	s.backdrop.paint(canvas)
	for _, o := range s.objects {
		o.figure.paint(canvas)
	}
	return canvas
}
