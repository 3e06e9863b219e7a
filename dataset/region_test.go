package dataset

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/geom"
)

// builderFor returns a builder that has seen some 400x200 images, and measures in source pixels.
func builderFor(views ...*view) *builder {
	b := &builder{job: &job{}, course: course{sizes: sizes{regionSize: DefaultRegionSize}}, habits: habits{}}
	for _, v := range views {
		b.habits.observe(v)
	}
	return b
}

func photoOf(instances ...source.Instance) *photo { return &photo{view: *viewOf(0, instances...)} }

func cup(x, y float64) source.Instance { return instance("cup", x, y, 8, 8) }

var cat, dog = instance("cat", 100, 80, 50, 50), instance("dog", 300, 80, 50, 50)

func TestClues(t *testing.T) {
	skis := instance("skis", 0, 0, 50, 50)
	for want, test := range map[string]struct {
		seen  *view
		photo *photo
	}{
		"to the left of cat":  {viewOf(0), photoOf(cat, dog, cup(80, 75))},
		"to the right of dog": {viewOf(0), photoOf(cat, dog, cup(370, 90))},
		"above cat":           {viewOf(0), photoOf(cat, dog, cup(120, 10))},
		"next to cat":         {viewOf(0), photoOf(instance("dog", 0, 0, 400, 200), cat, cup(120, 90))},
		"next to ":            {viewOf(0), photoOf(cup(0, 0))},
		// A plain cup is placed by another class.
		"below cat": {viewOf(0), photoOf(cat, instance("cup", 100, 150, 40, 40), instance("cup", 100, 150, 35, 35))},
		// An absent one is placed as tiny ones are, or else as any are, or else by anything.
		"below dog":           {viewOf(0, cat, dog, cup(320, 150)), photoOf(cat, dog)},
		"to the right of cat": {viewOf(0, cat, instance("cup", 200, 80, 50, 50)), photoOf(dog, cat)},
		"next to skis":        {viewOf(0, cat, cup(0, 0)), photoOf(skis)},
	} {
		c := builderFor(test.seen, viewOf(0, dog, skis)).clue(test.photo, "cup")
		if got := c.relation.String() + " " + c.anchor; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAbsentCluesVaryAsTinyOnesDo(t *testing.T) {
	under, over := viewOf(0, cat, dog, cup(120, 150)), viewOf(0, cat, dog, cup(320, 50))
	b, rng := builderFor(under, under, under, over), rand.New(rand.NewPCG(1, 0))
	counts := map[string]int{}
	for range 1000 {
		c := b.habits.imagine(viewOf(0, cat, dog), "cup", rng)
		counts[c.relation.String()+" "+c.anchor]++
	}
	if len(counts) != 2 || counts["below cat"] < 700 || counts["above dog"] < 200 {
		t.Errorf("got %v, want three to one", counts)
	}
}

func TestRegions(t *testing.T) {
	for name, test := range map[string]struct {
		photo *photo
		want  Box
	}{
		"at the middle of the anchor's edge": {photoOf(cat, cup(120, 140)), geom.Sized(40, 80, 160, 80)},
		"wherever the target is, if it fits": {photoOf(cat, cup(105, 135)), geom.Sized(40, 80, 160, 80)},
		"moved to hold the target":           {photoOf(cat, cup(120, 180)), geom.Sized(40, 120, 160, 80)},
		"on the target, with no anchor":      {photoOf(cup(236, 96)), geom.Sized(160, 60, 160, 80)},
		"on a plain target":                  {photoOf(cat, instance("cup", 220, 80, 40, 40)), geom.Sized(160, 60, 160, 80)},
		"grown for a near instance":          {photoOf(cup(10, 10), cup(180, 10)), geom.Sized(0, 0, 200, 100)},
		"not grown for a far one":            {photoOf(cup(10, 10), cup(380, 180)), geom.Sized(0, 0, 160, 80)},
		"the whole image":                    {photoOf(instance("cup", 0, 0, 399, 50)), geom.Sized(0, 0, 400, 200)},
	} {
		if got := builderFor().newTarget(test.photo, "cup").region; got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
	where := clue{relation: below, anchor: "cat", anchorBox: cat.Box}
	if got := builderFor().absentTarget(photoOf(cat), "cup", where).region; got != geom.Sized(40, 80, 160, 80) {
		t.Errorf("an absent cup's region is %v, unlike a tiny one's", got)
	}
}

func TestWindowsAndCropsHoldTheirBox(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	moved := 0
	for range 2000 {
		g := grid{geom.Sized(0, 0, float64(3+rng.IntN(900)), float64(3+rng.IntN(900))), pick(rng, []float64{0.1, 0.35, 0.4})}
		box := geom.Sized(rng.Float64(), rng.Float64(), rng.Float64()/3, rng.Float64()/3).OutOf(g.whole).Intersect(g.whole)
		window, held := g.region(box, nil, rng.Float64()*g.whole.X1, rng.Float64()*g.whole.Y1)
		crop := g.jitter(rng, window, &held)
		reach := window.Grow(0.1*g.whole.X1, 0.1*g.whole.Y1).Intersect(g.whole)
		if !window.Contains(box) || !crop.Contains(box) || !reach.Contains(crop) || crop.Area() != window.Area() || crop.X0 != math.Round(crop.X0) {
			t.Fatalf("%v in %v: the window is %v and the crop %v", box, g, window, crop)
		}
		if given := propose(rng, box, crop); given.IoU(box) == 0 || !crop.Contains(given) {
			t.Fatalf("%v in %v is proposed as %v", box, crop, given)
		}
		if crop != window {
			moved++
		}
	}
	if moved < 1800 {
		t.Errorf("only %d crops of 2000 differ from their windows", moved)
	}
}

func TestUnclearCropsHaveNoBoxes(t *testing.T) {
	for name, test := range map[string]struct {
		instances []source.Instance
		want      []Box
	}{
		"cut, left to right": {[]source.Instance{cup(96, 0), cup(10, 10), cup(200, 0)}, []Box{cup(10, 10).Box, geom.Sized(96, 0, 4, 8)}},
		"a sliver":           {[]source.Instance{cup(10, 10), cup(99, 0)}, nil},
		"a crowd":            {[]source.Instance{crowd(cup(50, 50)), cup(10, 10)}, nil},
		"too small":          {[]source.Instance{cup(10, 10), instance("cup", 50, 50, 3, 3)}, nil},
		"seven":              {slices.Repeat([]source.Instance{cup(10, 10)}, 7), nil},
	} {
		got := builderFor().boxesIn(target{photo: photoOf(test.instances...), class: "cup", crop: geom.Sized(0, 0, 100, 100)})
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
