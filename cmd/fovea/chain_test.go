//go:build cgo

package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/geom"
	"github.com/fovea-vlm/fovea/internal/mask"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// A lesson is a picture with a cup in it, and all that FAST should say of it.
type lesson struct {
	name        string
	size        image.Point
	region, cup image.Rectangle
	ground, ink color.NRGBA
	answer      string
}

var lessons = []lesson{
	{"wide", image.Pt(200, 120), image.Rect(100, 20, 180, 68), image.Rect(120, 28, 150, 52), color.NRGBA{20, 40, 200, 255}, color.NRGBA{250, 0, 0, 255}, "red"},
	{"tall", image.Pt(100, 200), image.Rect(10, 100, 60, 180), image.Rect(30, 140, 54, 172), color.NRGBA{240, 240, 220, 255}, color.NRGBA{0, 120, 0, 255}, "green"},
}

const (
	aboutTheCup = "What color is the cup?"
	aboutACat   = "Is there a cat?"
	easy        = "Is it a picture?"
)

func (l lesson) picture() *image.NRGBA {
	img := imaging.New(l.size.X, l.size.Y, l.ground)
	draw.Draw(img, l.cup, image.NewUniform(l.ink), image.Point{}, draw.Src)
	return img
}

func (l lesson) mask() mask.Mask {
	inside := image.NewGray(l.cup)
	draw.Draw(inside, l.cup, image.White, image.Point{}, draw.Src)
	return mask.FromGray(inside, l.size.Y, l.size.X)
}

// addRows adds what each adapter must learn of the lesson.
func (l lesson) addRows(byRole map[string][]dataset.Example) {
	whole, region, cup, outline := geom.Of(image.Rectangle{Max: l.size}), geom.Of(l.region), geom.Of(l.cup), l.mask()
	add := func(role string, kind dataset.Kind, asked, reply chat.Message, objects ...dataset.Object) {
		messages := []chat.Message{asked, reply}
		images := slices.Repeat([]dataset.Image{{Path: l.name + ".png"}}, chat.CountImages(messages))
		byRole[role] = append(byRole[role], dataset.Example{Images: images, Messages: messages, Kind: kind, Objects: objects})
	}
	add("switch", dataset.Positive, chat.Ask(1, easy), chat.Reply("Yes."))
	searches := []protocol.Search{{Question: aboutTheCup, Object: "cup"}, {Question: aboutACat, Object: "cat"}}
	for i, search := range searches {
		add("switch", dataset.Tiny, chat.Ask(1, search.Question), chat.Reply(protocol.Refusal{Missing: []string{search.Object}}.String()))
		add("proposal", dataset.Region, search.AskRegion(), protocol.ReplyBoxes(whole, region))
		add("proposal", dataset.Boxes, search.AskBoxes(region), protocol.ReplyBoxes(region, []geom.Box{cup}[i:]...))
	}
	add("seg", dataset.Outlined, searches[0].AskMask(region, cup), chat.Reply(protocol.MaskReply), dataset.Object{Name: "cup", Mask: &outline})
	for _, box := range []geom.Box{cup, cup.Grow(1, 1)} {
		found := protocol.Finding{Name: "cup", Box: &box, Mask: &outline}
		add("switch", dataset.Evidence, protocol.AskWithEvidence(aboutTheCup, whole, []protocol.Finding{found}), chat.Reply(l.answer))
	}
	add("switch", dataset.Evidence, protocol.AskWithEvidence(aboutACat, whole, []protocol.Finding{{Name: "cat", Absent: true}}), chat.Reply("No cat."))
}

// saveTurned writes a PNG file whose pixels are upright only once its EXIF orientation is applied.
func saveTurned(path string, upright image.Image, orientation int) {
	turns := []func(image.Image) *image.NRGBA{
		1: imaging.Clone, imaging.FlipH, imaging.Rotate180, imaging.FlipV, imaging.Transpose, imaging.Rotate90, imaging.Transverse, imaging.Rotate270,
	}
	var plain bytes.Buffer
	testkit.Check(png.Encode(&plain, turns[orientation](upright)))
	const afterHeader = 33
	chunk := fmt.Appendf(nil, "eXIfMM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00%c\x00\x00\x00\x00\x00\x00", orientation)
	length, sum := binary.BigEndian.AppendUint32(nil, uint32(len(chunk)-4)), binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(chunk))
	testkit.Check(os.WriteFile(path, slices.Concat(plain.Bytes()[:afterHeader], length, chunk, sum, plain.Bytes()[afterHeader:]), 0o666))
}

// A workplace runs the command in new processes.
type workplace struct {
	*testing.T
	dir string
}

func (w workplace) fovea(arguments ...string) []byte {
	w.Helper()
	var log strings.Builder
	cmd := exec.CommandContext(w.Context(), "fovea", append(arguments, "--dtype", "float32")...)
	cmd.Dir, cmd.Stderr, cmd.Env = w.dir, &log, append(os.Environ(), "XDG_CACHE_HOME="+w.dir, "OMP_NUM_THREADS=1")
	output, err := cmd.Output()
	if err != nil {
		w.Fatalf("%v: %v\n%s", arguments, err, &log)
	}
	return output
}

func (w workplace) ask(file, question string, flags ...string) (result fast.Result) {
	w.Helper()
	arguments := []string{"infer", "--method", "fast", "--adapter", "adapters", "--image", file, "--question", question, "--json"}
	testkit.Check(json.Unmarshal(w.fovea(append(arguments, flags...)...), &result))
	return result
}

func (w workplace) learnByHeart(family string) {
	byRole := map[string][]dataset.Example{}
	for _, l := range lessons {
		saveTurned(filepath.Join(w.dir, l.name+".png"), l.picture(), 1)
		l.addRows(byRole)
	}
	for role, settings := range map[string][]string{
		"switch":   {"--steps", "150", "--lr", "1e-2"},
		"proposal": {"--steps", "300", "--lr", "1e-2"},
		"seg":      {"--steps", "200", "--lr", "3e-3"},
	} {
		if role == "seg" && family == "llava" {
			settings = append(settings, "--sam", fixture.Model("sam"))
		}
		data := testkit.Must(dataset.Save(w.Context(), filepath.Join(w.dir, role), w.dir, byRole[role], nil))
		w.fovea(append([]string{
			"train", role, "--model", fixture.Model(family), "--data", data.Dir, "--out", "adapters/" + role,
			"--batch-size", fmt.Sprint(len(byRole[role])), "--projector-lr", "3e-3",
		}, settings...)...)
	}
}

// LLaVA pads its views and draws on SAM's features. SmolVLM stretches them and draws on its own.
func TestAdaptersThatKnowTheirScenesGiveTheWholeChain(t *testing.T) {
	fixture.Each(t, []string{"llava", "smolvlm"}, func(t *testing.T, family string) {
		t.Parallel()
		w := workplace{t, t.TempDir()}
		w.learnByHeart(family)
		for _, role := range []string{"switch", "proposal", "seg"} {
			var got eval.Result
			arguments := []string{"eval", "run", "dataset", "--references", role, "--split", "train", "--adapter", "adapters/" + role, "--out", role + "-answers", "--json"}
			if testkit.Check(json.Unmarshal(w.fovea(arguments...), &got)); got.Score < 90 {
				t.Errorf("the %s adapter scores %+v on its own rows", role, got)
			}
		}
		address := startServing(t, "--adapter", filepath.Join(w.dir, "adapters"))
		for _, l := range lessons {
			file := l.name + ".png"
			var served fast.Result // a stop is for the answer, and must not cut the refusal before it
			testkit.Check(json.Unmarshal(post(t, address, chatBody("fast", aboutTheCup, `, "stop": [".", ","]`, filepath.Join(w.dir, file))).Choices[0].Evidence, &served))
			l.check(t, served, 1)
			if got := w.ask(file, easy); got.Answer != "Yes." || got.System != fast.One || len(got.Trace) != 1 {
				t.Errorf("%s: an easy question gave %+v", file, got)
			}
			if got := w.ask(file, aboutACat); got.Answer != "No cat." || len(got.Evidence.Objects) > 0 || !slices.Equal(got.Evidence.Absent, []string{"cat"}) {
				t.Errorf("%s: an absent object gave %+v", file, got)
			}
			for orientation := 1; orientation <= 8; orientation++ {
				saveTurned(filepath.Join(w.dir, "turned.png"), l.picture(), orientation)
				l.check(t, w.ask("turned.png", aboutTheCup), orientation)
			}
			got := w.ask(file, aboutTheCup, "--mask", "mask.png")
			written := testkit.Must(os.ReadFile(filepath.Join(w.dir, "mask.png")))
			drawn := mask.FromGray(testkit.Must(png.Decode(bytes.NewReader(written))).(*image.Gray), l.size.Y, l.size.X)
			if got.Mask == nil || drawn != *got.Mask || !bytes.Equal(written, got.MaskPNG) || maskIoU(drawn, l.mask()) < 0.9 {
				t.Errorf("%s: a request for a mask gave %+v", file, got)
			}
		}
	})
}

func (l lesson) check(t *testing.T, got fast.Result, orientation int) {
	t.Helper()
	evidence := got.Evidence
	if got.Answer != l.answer || got.System != fast.Two || len(evidence.Objects) != 1 || evidence.Objects[0].Mask == nil {
		t.Fatalf("%s, orientation %d: got %+v", l.name, orientation, got)
	}
	cup, want := evidence.Objects[0], geom.Of(l.cup)
	if *evidence.Region != geom.Of(l.region) || cup.Proposed.IoU(want) < 0.99 || cup.Box.IoU(want) < 0.9 || maskIoU(*cup.Mask, l.mask()) < 0.9 {
		t.Errorf("%s, orientation %d: region %v, proposed %v, box %v, mask IoU %.2f",
			l.name, orientation, *evidence.Region, *cup.Proposed, cup.Box, maskIoU(*cup.Mask, l.mask()))
	}
}

func maskIoU(a, b mask.Mask) float64 {
	shared, either := mask.Overlap(a, b)
	return float64(shared) / float64(either)
}
