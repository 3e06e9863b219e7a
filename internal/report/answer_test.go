package report

import (
	"image"
	"io"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/cofft"
	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestDetailsChooseThePage(t *testing.T) {
	for _, test := range []struct {
		details any
		method  string
	}{{slowResult(blank.Rect.Max, "ball"), "FAST"}, {zoomingResult("ball"), "CoFFT"}, {fast.Result{CoFFT: new(zoomingResult("ball"))}, "CoFFT"}} {
		var page strings.Builder
		testkit.Check(Write(&page, blank, "Why?", test.details))
		wantCounts(t, page.String(), map[string]int{"Fovea</b> " + test.method: 1})
	}
	testkit.Mentions(t, Write(io.Discard, blank, "Why?", nil), "only FAST and CoFFT")
	_, err := Sketch(blank, "text")
	testkit.Mentions(t, err, "only FAST and CoFFT", "string")
	_, err = Sketch(nil, fast.Result{})
	testkit.Mentions(t, err, "no pixels")
}

func TestSketches(t *testing.T) {
	const markup = `"><script>`
	// A sketch reads no pixels, so an image of 12 million needs none.
	huge := &image.Gray{Rect: image.Rect(0, 0, 4000, 3000)}
	searching, zooming := slowResult(huge.Rect.Max, markup), zoomingResult(markup)
	found := searching
	found.StopReason, zooming.StopReason = infer.EndOfTurn, ""
	for name, test := range map[string]struct {
		img     image.Image
		details any
		counts  map[string]int
	}{
		"FAST, begun":    {huge, fast.Result{System: fast.Two}, map[string]int{`<use id="photo" x="0" y="0" width="4000" height="3000"`: 1, "System 2": 1, "<rect": 0, "<h2>Answer": 0}},
		"FAST, midway":   {huge, searching, map[string]int{`href="#photo"`: 3, `class="mask"`: 2, `class="box" x`: 2, "<h2>Answer": 0, "in all": 0, "<details": 0}},
		"FAST, done":     {huge, found, map[string]int{"<h2>Answer": 1, "in all": 1, "<details": 1}},
		"CoFFT, begun":   {blank, cofft.Result{}, map[string]int{`href="#photo"`: 1, "<li": 0}},
		"CoFFT, midway":  {blank, zooming, map[string]int{`class="heat"`: 1, `class="region"`: 1, ">step 2<": 1, "<li": 3, `class="round"`: 0}},
		"CoFFT, done":    {blank, zoomingResult(markup), map[string]int{"<h2>Answer": 1, "321 tokens": 1, `class="round"`: 3}},
		"CoFFT, in FAST": {blank, fast.Result{CoFFT: &zooming}, map[string]int{`class="heat"`: 1, "System": 0}},
	} {
		t.Run(name, func(t *testing.T) {
			fragment := testkit.Must(Sketch(test.img, test.details))
			wantCounts(t, fragment, test.counts)
			wantCounts(t, fragment, map[string]int{"<script": 0, "ZgotmplZ": 0, "image/jpeg": 0, "<style": 0})
		})
	}
}
