package dataset

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/infer"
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

// inGenome replaces the options' sources by Visual Genome's files. Photos 0 and 1 have the objects, each a name and a box.
func inGenome(t *testing.T, options *Options, rest string, objects ...[]source.Instance) {
	t.Helper()
	var lines strings.Builder
	for photo, instances := range objects {
		for i, o := range instances {
			fmt.Fprintf(&lines, `{"image_id": %d, "objects": [{"object_id": %d, "name": %q, "x": %v, "y": %v, "w": %v, "h": %v}]}`+"\n",
				photo, i, o.Class, o.Box.X0, o.Box.Y0, o.Box.Width(), o.Box.Height())
		}
	}
	options.Sources = nil
	writeFile(t, filepath.Join(options.Images, "image_data.json"), []byte(`[{"image_id": 0, "width": 200, "height": 100}, {"image_id": 1, "width": 200, "height": 100}]`))
	addSource(t, options, "vg", lines.String()+rest)
}

func TestQuestionsInAnOpenVocabulary(t *testing.T) {
	options := kitchen(t)
	inGenome(t, &options.Options, `{"image_id": 0, "qas": [{"question": "What color is the old man's hat?", "answer": "Red."}]}`,
		[]source.Instance{
			instance("man", 10, 10, 45, 45), instance("man", 11, 11, 45, 45), instance("shirt", 15, 15, 35, 35),
			instance("color", 100, 10, 5, 5), instance("car", 120, 10, 60, 80),
		},
		[]source.Instance{instance("old man", 10, 10, 60, 80)})
	rows := readBoth(t, build(t, options))
	if len(rows) != 1 || rows[0].Kind != Positive || len(rows[0].Objects) != 1 || rows[0].Objects[0].Name != "man" {
		t.Errorf("got %+v, want an answer about one man", rows)
	}
	rows = readBoth(t, testkit.Must(BuildProposal(t.Context(), ProposalOptions{Options: options.Options})))
	if len(rows) != 1 || !asks("to the left of the car")(rows[0]) {
		t.Errorf("got %+v, want a clue by the car and not by his shirt", rows)
	}
}

func TestAPluralNamesItsOwnClassFirst(t *testing.T) {
	image := &source.Image{Instances: []source.Instance{instance("shelf", 0, 0, 9, 9), instance("shelves", 0, 0, 9, 40)}}
	l := newLexicon(map[string]noun{"shelf": newNoun("shelf"), "shelves": newNoun("shelves")})
	if got := l.targets("What is on the shelves?", image); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v", got)
	}
}

func TestAPhraseLeadsToAWindowAndToNoMask(t *testing.T) {
	options := kitchen(t).Options
	inGenome(t, &options, `{"image_id": 0, "regions": [{"phrase": "His Red hat.", "x": 10, "y": 10, "width": 8, "height": 8}]}`)
	got := transcript(t, testkit.Must(BuildProposal(t.Context(), ProposalOptions{Options: options})))
	if len(got) != 1 || !strings.HasSuffix(got[0], "based on the red hat? | [0.000, 0.400, 0.000, 0.400]") {
		t.Errorf("got %q", got)
	}
	_, err := BuildSeg(t.Context(), SegOptions{Options: options})
	testkit.Mentions(t, err, "1 no outline")
}

func TestAttributesThatDoNotFitAreNotAsked(t *testing.T) {
	options := kitchen(t)
	withAttributes(t, &options.Options,
		`"object_name": "young man", "positive_attributes": ["white", "sitting"]`, `"object_name": "lamp", "positive_attributes": ["standing"]`,
		`"object_name": "color", "positive_attributes": ["red"]`,
		`"object_name": "chair", "positive_attributes": ["red"]`, `"object_name": "chairs", "positive_attributes": ["blue"]`)
	for options.Seed = range 8 {
		if rows := readBoth(t, build(t, options)); len(rows) != 1 || rows[0].Messages[1].Text() != "The young man is sitting." {
			t.Fatalf("got %+v", rows)
		}
	}
}

func TestALooseNameHasNoTwin(t *testing.T) {
	options := annotate(t, []source.Instance{instance("bicycle", 10, 10, 60, 60)}, []source.Instance{instance("motorcycle", 10, 10, 60, 60)})
	options.Sources[0].LendsOnly = true
	addSource(t, &options.Options, "llava", talk("0.png", "Whose bike is it?", "Mine.")+talk("1.png", "Whose motorcycle is it?", "Yours."))
	want := []string{
		"0.png absent: Whose motorcycle is it? | missing motorcycle. The motorcycle is most likely to appear next to the bicycle.",
		"0.png positive: Whose bike is it? | Mine.", "1.png positive: Whose motorcycle is it? | Yours.",
	}
	if diff := cmp.Diff(want, transcript(t, build(t, options))); diff != "" {
		t.Error(diff)
	}
}

func TestTwinsTakeLinearMemory(t *testing.T) {
	allocated := func(questions int) float64 {
		options := kitchen(t)
		options.Sources[0].LendsOnly = true
		var records strings.Builder
		for n := range questions {
			records.WriteString(talk("0.png", fmt.Sprintf("Is the man %d?", n), "No.") + talk("1.png", fmt.Sprintf("Is the hot dog %d?", n), "No."))
		}
		addSource(t, &options.Options, "llava", records.String())
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		build(t, options)
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if growth := allocated(2000) / allocated(500); growth > 6 {
		t.Errorf("four times the questions take %.1f times the memory", growth)
	}
}

func TestBoxesAreLentToTheSamePictureOnly(t *testing.T) {
	const question = "What is the woman doing?"
	lend := func(lender, borrower string, arrange func(options *Options)) []string {
		options := kitchen(t)
		options.Sources = nil
		for _, name := range []string{"sub/0.png", "000000000009.png", "000000000009_2.png"} {
			writeFile(t, filepath.Join(options.Images, name), blankPNG(t, len(name)))
		}
		addSource(t, &options.Options, "coco", fmt.Sprintf(`{"images": [{"id": 0, "file_name": %q, "width": 200, "height": 100}],
			"annotations": [%s], "categories": [{"id": 1, "name": "person"}]}`, lender, annotationOf(0, 1, instance("", 10, 10, 50, 80)))).LendsOnly = true
		addSource(t, &options.Options, "llava", talk(lender, "Who is the man?", "Tom.")+talk(borrower, question, "Cooking."))
		arrange(&options.Options)
		return transcript(t, build(t, options))
	}
	if got := lend("0.png", `sub\0.png`, func(o *Options) { o.Sources[0].Images = filepath.Join(o.Images, "sub") }); len(got) != 1 || !strings.Contains(got[0], question) {
		t.Errorf("one file under two names gave %q", got)
	}
	if got := lend("000000000009.png", "000000000009_2.png", func(*Options) {}); len(got) != 1 || strings.Contains(got[0], question) {
		t.Errorf("a crop's question went to its parent: %q", got)
	}
	if got := lend("000000000009.png", "0.png", func(o *Options) { o.Sources[0].Images = t.TempDir() }); len(got) != 1 {
		t.Errorf("a lender with no images gave %q", got)
	}
}

func TestLabelMapsProveNothingAbsent(t *testing.T) {
	options := Options{Sources: realSources(t, "ade20k=@ade20k", "coco-stuff=@coco_stuff/annotations")}
	if absent := only(readBoth(t, testkit.Must(buildNamed(t, "seg", options, 24))), isAbsent); len(absent) > 0 {
		t.Errorf("got %+v", absent)
	}
}

func TestIdleModelsAndSourcesAreNamed(t *testing.T) {
	var log strings.Builder
	options, idle := kitchen(t), &Model[infer.Generator]{Runner: &scripted{}}
	options.Sources[0].LendsOnly, options.Log, options.Writer, options.Checker = true, &log, idle, idle
	_, err := BuildSwitch(t.Context(), options)
	testkit.Mentions(t, err, "every source has weight=0")
	addSource(t, &options.Options, "llava", talk("0.png", "Who is the man?", "Tom."))
	build(t, options)
	testkit.Mentions(t, errors.New(log.String()), "the writer has nothing to do", "the checker has nothing to do")
}
