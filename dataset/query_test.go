package dataset

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// transcript spells each row as "file kind: prompt | reply", with a refusal shortened, in sorted order.
func transcript(t *testing.T, d *Dataset) (lines []string) {
	t.Helper()
	for _, e := range readBoth(t, d) {
		reply := e.Messages[1].Text()
		if _, missing, refuses := strings.Cut(reply, "unclear: "); refuses {
			reply = "missing " + missing
		}
		lines = append(lines, strings.ReplaceAll(fmt.Sprintf("%s %s: %s | %s", fileOf(e), e.Kind, e.Messages[0].Text(), reply), "\n", " "))
	}
	slices.Sort(lines)
	return lines
}

// kitchen has a person and a tiny cup, and then a hot dog.
func kitchen(t *testing.T) SwitchOptions {
	t.Helper()
	return annotate(t,
		[]source.Instance{instance("person", 10, 10, 50, 80), instance("cup", 70, 40, 8, 8)},
		[]source.Instance{instance("hot dog", 100, 10, 60, 60)},
		[]source.Instance{instance("dog", 0, 0, 5, 25)})
}

func TestConversationsAreMatchedToBoxes(t *testing.T) {
	options := kitchen(t)
	options.Sources[0].LendsOnly = true
	addSource(t, &options.Options, "llava", talk("0.png", "What is the woman doing?", "Cooking.")+talk("0.png", "What is in her mug?", "Tea.")+
		talk("0.png", "Is the man walking a dog?", "No.")+talk("0.png", "Is it sunny?", "Yes.")+talk("2.png", "Whose puppy is it?", "Mine."))
	d := build(t, options)
	want := []string{
		"0.png positive: What is the woman doing? | Cooking.",
		"0.png tiny: What is in her mug? | missing cup. The cup is most likely to appear to the right of the person.",
		"2.png absent: What is the woman doing? | missing person.",
	}
	if diff := cmp.Diff(want, transcript(t, d)); diff != "" {
		t.Error(diff)
	}
	if m := d.Manifest; m.Records != (Records{Read: 5, Used: 2, Unused: 1}) || m.Rejected[Untargeted] != 2 {
		t.Errorf("got %+v and %v", m.Records, m.Rejected)
	}

	options.EvidenceShare = 0.3
	rows := only(readBoth(t, build(t, options)), asks("puppy"))
	if len(rows) != 1 || rows[0].Kind != Evidence || rows[0].Messages[1].Text() != "Mine." || rows[0].Source != "llava" {
		t.Errorf("an object that is neither tiny nor plain gave %+v, want an evidence row alone", rows)
	}
}

func TestLexicon(t *testing.T) {
	image := &source.Image{Exhaustive: map[string]bool{}}
	nouns := map[string]noun{}
	for _, class := range []string{"person", "dog", "hot dog", "train", "bow_(weapon)"} {
		nouns[class], image.Exhaustive[class] = newNoun(class), true
	}
	for text, want := range map[string][]string{
		"Do the Children like hot dogs?":    {"person", "hot dog"},
		"The man's dog, at a train station": {"person", "dog"},
		"Two bows, in a mandatory dogma":    {"bow_(weapon)"},
	} {
		if got := newLexicon(nouns).classesIn(text, image); !slices.Equal(got, want) {
			t.Errorf("%q names %v, want %v", text, got, want)
		}
	}
}

// withAttributes replaces the options' sources by VAW records on image 0.
func withAttributes(t *testing.T, options *Options, records ...string) {
	t.Helper()
	options.Sources = nil
	for i, record := range records {
		records[i] = fmt.Sprintf(`{"image_id": 0, "instance_id": %d, "instance_bbox": [%d, 10, 40, 40], %s}`, i, 45*i, record)
	}
	addSource(t, options, "vaw", strings.Join(records, "\n"))
}

func TestAttributeQuestions(t *testing.T) {
	options := kitchen(t)
	withAttributes(t, &options.Options,
		`"object_name": "chairs", "positive_attributes": ["wooden", "large"], "negative_attributes": ["plastic"]`,
		`"object_name": "cup", "positive_attributes": ["red"]`, `"object_name": "cup", "positive_attributes": ["blue"]`)
	replies := map[string]bool{}
	for options.Seed = range 8 {
		for _, e := range readBoth(t, build(t, options)) {
			replies[e.Messages[1].Text()] = true
		}
	}
	want := map[string]bool{"The chairs are made of wood.": true, "Yes, the chairs are made of wood.": true, "No, the chairs are not made of plastic.": true}
	if diff := cmp.Diff(want, replies); diff != "" { // "the cup" could be either
		t.Error(diff)
	}
}

func realSources(t *testing.T, texts ...string) (specs []source.Spec) {
	t.Helper()
	for _, text := range texts {
		specs = append(specs, testkit.Must(source.ParseSpec(strings.ReplaceAll(text, "@", testkit.RealData(t, "sources")+"/"))))
	}
	return specs
}

func TestLVISAbsencesComeOnlyFromItsVerifiedLists(t *testing.T) {
	options := Options{Sources: realSources(t, "lvis=@lvis/lvis_val_with_images.json,images=@lvis")}
	var lvis struct {
		Images []struct {
			URL       string `json:"coco_url"`
			Negatives []int  `json:"neg_category_ids"`
		}
		Categories []struct {
			ID   int
			Name string
		}
	}
	testkit.Check(jsonfile.Read(options.Sources[0].Path, &lvis))
	verified := map[string]bool{}
	for _, image := range lvis.Images {
		for _, category := range lvis.Categories {
			verified[filepath.Base(image.URL)+category.Name] = slices.Contains(image.Negatives, category.ID)
		}
	}
	for _, name := range builderNames {
		absent := only(readBoth(t, testkit.Must(buildNamed(t, name, options, 0))), isAbsent)
		for _, e := range absent {
			if !verified[fileOf(e)+e.Objects[0].Name] {
				t.Errorf("%s calls %s absent from %s", name, e.Objects[0].Name, fileOf(e))
			}
		}
		if t.Logf("%s has %d absent rows", name, len(absent)); name == "switch" && len(absent) < 50 {
			t.Errorf("only %d rows are absent", len(absent))
		}
	}
}

func TestMixedRealSourcesGiveTheSameRowsOnAnyNumberOfCores(t *testing.T) {
	options := Options{ValShare: 0.2, Sources: realSources(t,
		"voc=@voc", "vg=@visual_genome,images=@visual_genome", "ade20k=@ade20k", "coco-stuff=@coco_stuff/annotations", "reasonseg=@reasonseg/val",
		"refcoco=@refcoco/flattened/refcoco_val.json,with=@coco/annotations/instances_train2017.json,images=@coco",
		"vqav2=@vqav2/questions.json,images=@coco", "coco=@coco/annotations/instances_train2017.json,images=@coco,weight=0",
	), SkipInvalid: true}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for name, want := range map[string][]string{
		"switch": {"vg", "voc", "vqav2"}, "proposal": {"refcoco", "vg", "voc", "vqav2"}, "seg": {"ade20k", "coco-stuff", "reasonseg", "refcoco"},
	} {
		runtime.GOMAXPROCS(1)
		first := testkit.Must(buildNamed(t, name, options, 0))
		runtime.GOMAXPROCS(7)
		rows := readBoth(t, first)
		if diff := cmp.Diff(rows, readBoth(t, testkit.Must(buildNamed(t, name, options, 0)))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		for _, format := range want {
			if !slices.ContainsFunc(rows, func(e Example) bool { return e.Source == format }) {
				t.Errorf("%s has no row from %s", name, format)
			}
		}
		if first.Manifest.Records.Unused < 0 {
			t.Errorf("%s: got %+v", name, first.Manifest.Records)
		}
	}
}
