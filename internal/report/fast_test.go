package report

import (
	"bytes"
	"encoding/base64"
	"errors"
	"html"
	"image"
	"image/draw"
	"image/jpeg"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestMain(m *testing.M) { testkit.RunSeeded(m) }

var (
	ball   = image.Rect(220, 110, 240, 130)
	region = geom.Sized(200, 100, 100, 50)
)

func white(bounds image.Rectangle) *image.Gray {
	img := image.NewGray(bounds)
	draw.Draw(img, bounds, image.White, image.Point{}, draw.Src)
	return img
}

// slowResult finds the ball in an image of some size. Every text in it is the given one.
func slowResult(size image.Point, text string) fast.Result {
	keep := mask.FromGray(white(ball), size.Y, size.X)
	return fast.Result{
		Result: infer.Result{Answer: text}, System: fast.Two, SlowProbability: 0.93, Seconds: 1.5, Notes: []string{text},
		Evidence: fast.Evidence{
			Missing: []string{text}, Clues: []string{text}, Absent: []string{text}, Region: &region,
			Objects: []fast.Object{{Name: text, Box: geom.Of(ball), Mask: &keep, Region: region, Proposed: new(geom.Of(ball).Grow(1, 1))}},
		},
		Trace: []fast.Step{
			{Stage: fast.SwitchStage, Prompt: text, Reply: text, Fallback: text, Seconds: 1.25},
			{Stage: fast.BoxesStage, View: region, Seconds: 0.1}, {Stage: fast.BoxesStage, View: region, Seconds: 0.15},
		},
	}
}

func written(img image.Image, question string, result fast.Result) string {
	var page strings.Builder
	testkit.Check(writeFAST(&page, img, question, result))
	return page.String()
}

func picturesIn(page string) (pictures []image.Image) {
	for _, match := range regexp.MustCompile(`src="data:image/jpeg;base64,([^"]*)"`).FindAllStringSubmatch(page, -1) {
		file := testkit.Must(base64.StdEncoding.DecodeString(html.UnescapeString(match[1])))
		pictures = append(pictures, testkit.Must(jpeg.Decode(bytes.NewReader(file))))
	}
	return pictures
}

// brightness is from 0 to 1, at a point given as shares of the picture.
func brightness(picture image.Image, x, y float64) float64 {
	size := picture.Bounds().Size()
	red, _, _, _ := picture.At(int(x*float64(size.X)), int(y*float64(size.Y))).RGBA()
	return float64(red) / 0xffff
}

func TestEachKindOfResult(t *testing.T) {
	img := white(image.Rect(0, 0, 400, 200))
	slow := slowResult(img.Rect.Max, "ball")
	for name, test := range map[string]struct {
		result   fast.Result
		pictures int
		phrases  []string
	}{
		"System 2": {slow, 3, []string{
			"System 2", "93%", "Not there", "switch <b>1.25 s", "boxes <b>250 ms", "in all <b>1.50 s", "3 calls", "ball · 20 × 20 px",
			`class="region" x="200" y="100" width="100" height="50"`, `class="box" x="220" y="110"`, `class="box" x="219" y="109"`,
			`class="mask" d="M220 110h20v20h-20v-20z"`,
		}},
		"System 1": {fast.Result{System: fast.One, SlowProbability: 0.002}, 1, []string{"System 1", "&lt;1%", "image alone", "answer is empty"}},
		"a mask":   {fast.Result{System: fast.One, Mask: slow.Evidence.Objects[0].Mask}, 2, []string{"400 pixels", `class="mask" d="M220 110`}},
	} {
		page := written(img, "Why?", test.result)
		if got := len(picturesIn(page)); got != test.pictures {
			t.Errorf("%s: got %d pictures, want %d", name, got, test.pictures)
		}
		for _, phrase := range test.phrases {
			if !strings.Contains(page, phrase) {
				t.Errorf("%s: the page lacks %q", name, phrase)
			}
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const markup = `"></title></pre><em>a & b</em>`
	img := white(image.Rect(0, 0, 400, 200))
	plain, marked := written(img, "PLAIN", slowResult(img.Rect.Max, "PLAIN")), written(img, markup, slowResult(img.Rect.Max, markup))
	if marked != strings.ReplaceAll(plain, "PLAIN", html.EscapeString(markup)) {
		t.Error("markup changed more of the page than its text")
	}
	if got, want := strings.Count(plain, "PLAIN"), 14; got != want {
		t.Errorf("the texts are shown in %d places, want %d", got, want)
	}
}

func TestThePageIsSelfContained(t *testing.T) {
	img := white(image.Rect(0, 0, 400, 200))
	page := written(img, "Why?", slowResult(img.Rect.Max, "ball"))
	// ZgotmplZ is what html/template writes for a value that it will not pass.
	for _, unwanted := range []string{"<script", "<link", "href=", "url(", "@import", "://", "ZgotmplZ"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page holds %q", unwanted)
		}
	}
	if sources, embedded := strings.Count(page, " src="), len(picturesIn(page)); sources != embedded {
		t.Errorf("only %d of %d pictures are in the page", embedded, sources)
	}
}

func TestCloseUpsAreCutFromTheCornerAndDimmed(t *testing.T) {
	img := image.NewGray(image.Rect(-30, 70, 370, 270))
	draw.Draw(img, ball.Inset(-3).Add(img.Rect.Min), image.White, image.Point{}, draw.Src)
	closeUp := picturesIn(written(img, "Why?", slowResult(img.Rect.Size(), "ball")))[2]
	testkit.Near(t, "middle and margin", []float64{brightness(closeUp, 0.5, 0.5), brightness(closeUp, 0.01, 0.5)}, []float64{1, 1.0 / 3}, 0.05)
}

func TestALargePhotoMakesASmallPageWithSharpCrops(t *testing.T) {
	img, random := image.NewGray(image.Rect(0, 0, 4000, 3000)), rand.New(rand.NewPCG(1, 1))
	for i := range img.Pix {
		img.Pix[i] = uint8(random.Uint32())
	}
	draw.Draw(img, ball, image.Black, image.Point{}, draw.Src)
	img.Pix[img.PixOffset(230, 120)] = 255
	page := written(img, "Why?", slowResult(img.Rect.Max, "ball"))
	if len(page) > 1<<20 {
		t.Errorf("the page has %d bytes", len(page))
	}
	testkit.Near(t, "one white pixel", []float64{brightness(picturesIn(page)[2], 12.5/24, 12.5/24)}, []float64{1}, 0.1)
}

func TestErrors(t *testing.T) {
	testkit.Mentions(t, writeFAST(io.Discard, nil, "Why?", fast.Result{}), "no pixels")
	reader, writer := io.Pipe()
	testkit.Check(reader.Close())
	if err := writeFAST(writer, white(image.Rect(0, 0, 5000, 1)), "Why?", fast.Result{}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the writer's error", err)
	}
}
