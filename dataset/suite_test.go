package dataset

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/chat"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// A suite is every builder's rows from one source.
type suite struct {
	truth map[string]*cocoTruth
	rows  map[string][]Example // by builder
}

func TestBuildersOnScenes(t *testing.T) { testSuite(t, drawScenes(t, 120)) }

func TestBuildersOnRealCOCO(t *testing.T) {
	options := Options{Images: testkit.RealData(t, "sources", "coco")}
	for _, name := range []string{"instances_train2017.json", "instances_val2017.json"} {
		options.Sources = append(options.Sources, source.Spec{Format: "coco", Path: filepath.Join(options.Images, "annotations", name)})
	}
	testSuite(t, options)
}

func testSuite(t *testing.T, options Options) {
	t.Helper()
	s := suite{truth: loadTruth(options), rows: map[string][]Example{}}
	for _, name := range builderNames {
		s.rows[name] = readBoth(t, testkit.Must(buildNamed(t, name, options, 0)))
	}
	t.Run("rows follow from the annotations", s.testTruth)
	t.Run("switch mix", s.testSwitchMix)
	t.Run("proposal and seg mix", s.testRegionMix)
	t.Run("text does not tell", s.testText)
	t.Run("crops are shared", s.testCrops)
	t.Run("direct asks the same", s.testDirect)
}

func (s suite) testTruth(t *testing.T) {
	for name, examples := range s.rows {
		for _, e := range examples {
			err := s.truth[fileOf(e)].judge(e)
			if refuses := isRefusal(e); refuses != (name == "switch" && e.Kind.Refuses()) {
				err = fmt.Errorf("refusing is %v", refuses)
			}
			if err != nil {
				t.Errorf("%s %s (%s) %q, %q: %v", name, e.ID, e.Kind, e.Messages[0].Text(), e.Messages[1].Text(), err)
			}
		}
	}
	checkGrouping(t, s.rows["switch"])
	checkGrouping(t, s.rows["direct"])
}

func isRefusal(e Example) bool {
	_, refuses := protocol.ParseRefusal(e.Messages[1].Text())
	return refuses
}

func isAbsent(e Example) bool { return e.Objects[0].Box == nil }

func (s suite) isTiny(e Example) bool { return s.truth[fileOf(e)].kind(e.Objects[0].Name) == Tiny }

func ofKind(kinds ...Kind) func(Example) bool {
	return func(e Example) bool { return slices.Contains(kinds, e.Kind) }
}

func asks(text string) func(Example) bool {
	return func(e Example) bool { return strings.Contains(e.Messages[0].Text(), text) }
}

func only(examples []Example, test func(Example) bool) []Example {
	return slices.DeleteFunc(slices.Clone(examples), func(e Example) bool { return !test(e) })
}

func checkShare(t *testing.T, what string, examples []Example, test func(Example) bool, least, most float64) {
	t.Helper()
	if share := float64(len(only(examples, test))) / float64(len(examples)); !(share >= least && share <= most) {
		t.Errorf("%s: %.3f of %d rows, want %v to %v", what, share, len(examples), least, most)
	}
}

func (s suite) testSwitchMix(t *testing.T) {
	rows := s.rows["switch"]
	evidence := only(rows, ofKind(Evidence))
	found := only(evidence, s.isTiny)
	checkShare(t, "evidence", rows, ofKind(Evidence), 0.299, 0.301)
	checkShare(t, "indirect", rows, ofKind(Indirect), 0.049, 0.051)
	checkShare(t, "positive", rows, ofKind(Positive), 0.349, 0.351)
	checkShare(t, "tiny", rows, ofKind(Tiny), 0.08, 0.13)
	checkShare(t, "found", evidence, s.isTiny, 0.54, 0.6)
	checkShare(t, "not there", evidence, isAbsent, 0.34, 0.36)
	checkShare(t, "masked", found, func(e Example) bool { return chat.ImageParts(e.Messages)[1].Mask != nil }, 0.35, 0.65)
	checkBalance(t, only(rows, ofKind(Positive, Absent, Tiny)), 0.56) // the answers that balance indirect rows have no twin
}

func (s suite) testRegionMix(t *testing.T) {
	proposal, seg := s.rows["proposal"], s.rows["seg"]
	boxes := only(proposal, ofKind(Boxes))
	checkShare(t, "region", proposal, ofKind(Region), 0.39, 0.41)
	checkShare(t, "none", boxes, isAbsent, 0.38, 0.42)
	checkShare(t, "tiny boxes", only(boxes, func(e Example) bool { return !isAbsent(e) }), s.isTiny, 0.75, 0.8)
	checkShare(t, "clues", proposal, asks("most likely"), 0.75, 0.93)
	checkShare(t, "no name", boxes, asks("each object"), 0.005, 0.06)
	checkShare(t, "box-mask", seg, ofKind(Outlined), 0.58, 0.62)
	checkShare(t, "tiny masks", only(seg, ofKind(Outlined)), s.isTiny, 0.6, 0.76)
	checkShare(t, "absent segments", only(seg, ofKind(Segment)), isAbsent, 0.09, 0.11)
}

// checkUntold has a reader memorize each text's commoner label, and allows it a small lead over
// always guessing the commoner label.
func checkUntold(t *testing.T, what string, examples []Example, text func(Example) string, lead float64) {
	t.Helper()
	margins, overall, memorized := map[string]float64{}, 0.0, 0.0
	for _, e := range examples {
		vote := 1.0
		if isAbsent(e) {
			vote = -1
		}
		margins[text(e)] += vote
		overall += vote
	}
	for _, margin := range margins {
		memorized += math.Abs(margin)
	}
	if got := (memorized - math.Abs(overall)) / float64(2*len(examples)); !(got <= lead) {
		t.Errorf("%s predicts presence %.1f points better than chance", what, 100*got)
	}
}

func (s suite) testText(t *testing.T) {
	boxes := only(s.rows["proposal"], ofKind(Boxes))
	checkUntold(t, "a box row's name and clue", boxes, func(e Example) string {
		_, search, _ := strings.Cut(e.Messages[0].Text(), "where is each")
		return e.Objects[0].Name + search
	}, 0.08)

	sometimesTiny := map[string]bool{}
	for _, e := range only(s.rows["switch"], ofKind(Tiny)) {
		sometimesTiny[e.Objects[0].Name] = true
	}
	refusals := only(s.rows["switch"], func(e Example) bool { return ofKind(Tiny, Absent)(e) && sometimesTiny[e.Objects[0].Name] })
	checkUntold(t, "a refusal's name and relation", refusals, func(e Example) string {
		first := strings.SplitN(e.Messages[1].Text()+"\n", "\n", 3)[1]
		return first[:max(strings.LastIndex(first, " the "), 0)]
	}, 0.1)
}

func (s suite) testCrops(t *testing.T) {
	type key struct{ file, class string }
	crops, inUse, extra := map[key]Box{}, map[string][]Box{}, map[string]map[Box]bool{}
	cropped := only(slices.Concat(s.rows["proposal"], s.rows["seg"]), ofKind(Boxes, Outlined))
	for _, e := range cropped {
		k, crop := key{fileOf(e), e.Objects[0].Name}, *e.Messages[0].Content[0].Box
		if earlier, seen := crops[k]; seen && earlier != crop {
			t.Errorf("%v has the crops %v and %v", k, earlier, crop)
		}
		if crops[k] = crop; !isAbsent(e) {
			inUse[k.file] = append(inUse[k.file], crop)
		}
	}
	borrows := func(e Example) bool { return slices.Contains(inUse[fileOf(e)], *e.Messages[0].Content[0].Box) }
	for _, e := range only(cropped, func(e Example) bool { return !borrows(e) }) {
		file, most := fileOf(e), 2
		if extra[file] == nil {
			extra[file] = map[Box]bool{}
		}
		if slices.ContainsFunc(cropped, func(other Example) bool { return other.Images[0].Path == e.Images[0].Path && s.isTiny(other) }) {
			most = 1
		}
		if extra[file][*e.Messages[0].Content[0].Box] = true; len(extra[file]) > most {
			t.Errorf("%s has %d crops with nothing to find", file, len(extra[file]))
		}
	}
	checkShare(t, "borrowed", only(cropped, isAbsent), borrows, 0.15, 0.7)

	closeUps := map[string]string{}
	for _, e := range only(s.rows["switch"], func(e Example) bool { return e.Kind == Evidence && len(e.Objects) == 1 && !isAbsent(e) }) {
		part := chat.ImageParts(e.Messages)[1]
		instance, shown := fmt.Sprint(fileOf(e), *e.Objects[0].Box), fmt.Sprint(*part.Box, part.Mask != nil)
		if earlier, seen := closeUps[instance]; seen && earlier != shown {
			t.Errorf("%s has the close-ups %s and %s", instance, earlier, shown)
		}
		closeUps[instance] = shown
	}
}

func (s suite) testDirect(t *testing.T) {
	question := func(e Example) string {
		text := e.Messages[0].Text()
		return fileOf(e) + text[strings.LastIndex(text, "\n")+1:]
	}
	answers, asked := map[string]string{}, map[string]bool{}
	for _, e := range s.rows["direct"] {
		answers[question(e)] = e.Messages[1].Text()
	}
	for _, e := range s.rows["switch"] {
		if asked[question(e)] = true; !e.Kind.Refuses() && answers[question(e)] != e.Messages[1].Text() {
			t.Errorf("%s: switch data says %q, and direct data %q", question(e), e.Messages[1].Text(), answers[question(e)])
		}
	}
	if !slices.Equal(slices.Sorted(maps.Keys(answers)), slices.Sorted(maps.Keys(asked))) || len(answers) != len(s.rows["direct"]) {
		t.Errorf("%d direct rows hold %d questions, and switch data %d", len(s.rows["direct"]), len(answers), len(asked))
	}
}
