package eval

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
	"pgregory.net/rapid"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func TestPredictionsReadAlikeHoweverTheyAreSaved(t *testing.T) {
	t.Chdir(t.TempDir())
	set := loadSet(t, "gqa", within(put("labels.json", `{"question_id": 7, "question": "Who?", "answer": "None"}`)))
	many := strings.Repeat(`"8": "x", `, 2*maxColumns)
	for name, text := range map[string]string{
		"lines.jsonl":   "\ufeff\r\n" + `{"Question_ID": 7.0, "TEXT": "None"}` + "\r\n\r\n",
		"list.JSON":     `[{"prediction": "None", "questionId": "7"}]`,
		"indented.json": "{\n\"id\": 8,\n\"answer\": null\n}\n{\n\"answer\": \"None\",\n\"id\": 7\n}",
		"wrapped.json":  `{"model": "m", "data": [{"id": 7, "response": "None"}], "date": 1}`,
		"keyed.json":    `{"7": {"answer": "label", "response": "None"}}`,
		"many.json":     `{` + many + `"7": "None"}`,
		"sheet.tsv":     "answer\tindex\tprediction\nx\t7.0\tNone\n",
	} {
		if result := scoreFile(t, set, name, text); result.Score != 100 {
			t.Errorf("%s: %v", name, result)
		}
	}
}

func TestARunFolderGivesItsReferencesAndShards(t *testing.T) {
	enterSets(t)
	want := Prediction{ID: "01", Answer: "No", Mask: columns(1, 2), System: 2, Seconds: 0.5, Evidence: json.RawMessage(`{"z":1,"a":2}`)}
	put("run/predictions-0.jsonl", string(testkit.Must(json.Marshal(want)))+"\n"+`{"id": "02", "ans`)
	put("run/predictions-1.jsonl", `{"id": "02", "answer": "m`)
	put("run/"+RecordFile, `{"benchmark": "gqa", "source": {"references": ["gqa"], "limit": 1}}`)
	set := testkit.Must(gqa.LoadFor(t.Context(), Source{}, "run"))
	if diff := cmp.Diff([]Prediction{want}, testkit.Must(set.ReadPredictions(t.Context(), "run"))); diff != "" || len(set.Questions) != 1 {
		t.Errorf("%d questions: %s", len(set.Questions), diff)
	}
	_, err := pope.LoadFor(t.Context(), Source{}, "run")
	testkit.Mentions(t, err, "a run of gqa")
}

func TestUnusableFilesAreNamed(t *testing.T) {
	enterSets(t)
	answers := put("answers.jsonl", `{"id": "01", "answer": "no"}`)
	for _, test := range []struct {
		benchmark         *Benchmark
		from              Source
		predictions, want string
	}{
		{gqa, Source{}, answers, "carry no labels"},
		{gqa, within("pope"), answers, "pope has no file like"},
		{gqa, within(put("empty.json", "")), answers, "empty.json: there is no question of GQA"},
		{gqa, within(put("hidden.json", `{"01": {"question": "Why?"}}`)), answers, "no labels"},
		{gqa, Source{References: []string{"gqa"}, Split: "val"}, answers, `the split "val"`},
		{gqa, within("gqa"), put("torn.jsonl", `{"id": 1, "answer": ""}`+"\n"+`{"id": 2,`), "torn.jsonl: record 2: invalid JSON"},
		{gqa, within("gqa"), put("deep.json", strings.Repeat("[", 1e5)), "deep.json: record 1: invalid JSON"},
		{gqa, within("gqa"), put("nameless.json", `[{"text": "no"}]`), "nameless.json: record 1: it has no id"},
		{gqa, within("gqa"), put("labels.tsv", "index\tanswer\n01\tno"), "labels.tsv: line 2: it has no prediction"},
		{gqa, within("gqa"), put("other.json", `{"5": "no"}`), `like "5", and the questions' like "01"`},
		{gqa, within("gqa"), put("sheet.xlsx", "PK"), "save the sheet as a .tsv"},
		{pope, within(put("pope.json", `{"question_id": 1, "label": "maybe"}`)), answers, `pope.json: record 1: its label is "maybe"`},
		{pope, within("pope", put("new_random.json", `{"question_id": 2, "text": "Is there a cow?"}`)), answers, "different releases"},
	} {
		var predictions []Prediction
		set, err := test.benchmark.LoadFor(t.Context(), test.from, test.predictions)
		if err == nil {
			predictions, err = set.ReadPredictions(t.Context(), test.predictions)
		}
		if err == nil {
			_, err = set.Score(t.Context(), predictions, Options{})
		}
		testkit.Mentions(t, err, test.want)
	}
}

// shown returns the content of each question's images.
func shown(set *Set) (images []string) {
	for _, q := range set.Questions {
		for _, image := range q.Images {
			images = append(images, string(testkit.Must(image.Read())))
		}
	}
	return images
}

func TestSheetsHoldImagesAndReferToThem(t *testing.T) {
	t.Chdir(t.TempDir())
	a, b := strings.Repeat("a", 60), strings.Repeat("b", 60)
	line := func(index int, image string) string {
		if len(image) > 1 {
			image = base64.StdEncoding.EncodeToString([]byte(image))
		}
		return fmt.Sprintf("%d\t%s\tIs there a cup? Please answer yes or no.\tYes\trandom,popular\n", index, image)
	}
	set := loadSet(t, "pope", within(put("POPE.tsv", "index\timage\tquestion\tanswer\tcategory\n"+line(0, "2")+line(1, a)+line(2, b)+line(3, a))))
	if result := scoreOf(t, set, idealAnswers(set)...); set.album.spool != nil || partOf(result, "popular F1") != 100 {
		t.Errorf("scoring read the images, or gave %v", result)
	}
	if got := shown(set); !slices.Equal(got, []string{b, a, b, a}) || len(set.album.spans) != 2 {
		t.Errorf("got %q from %d stored", got, len(set.album.spans))
	}
}

func TestHuggingFaceTables(t *testing.T) {
	type image struct {
		Bytes []byte  `parquet:"bytes"`
		Path  *string `parquet:"path"`
	}
	type question struct {
		ID       *string  `parquet:"id"`
		ImageID  *string  `parquet:"imageId"`
		Question *string  `parquet:"question"`
		Choices  []string `parquet:"choices,list"`
		Answer   *string  `parquet:"answer"`
		Image    *image   `parquet:"image"`
	}
	type clip struct {
		ID     string  `parquet:"question_id"`
		Frames []image `parquet:"image,list"`
	}
	t.Chdir(t.TempDir())
	write := func(path string, rows ...question) { testkit.Check(parquet.WriteFile(put(path, ""), rows)) }
	a, b := image{Bytes: []byte("a")}, image{Bytes: []byte("b")}
	write("gqa/testdev_balanced_images/testdev-0.parquet", question{ID: new("n1"), Image: &a}, question{ID: new("n2"), Image: &b})
	write("gqa/val_balanced_instructions/val-0.parquet", question{ID: new("9"), ImageID: new("n1"), Question: new("Why?"), Answer: new("no")})
	write("gqa/testdev_balanced_instructions/testdev-0.parquet", question{ID: new("1"), ImageID: new("n2"), Question: new("Who?"), Answer: new("man")})
	for i, shown := range []*image{&b, nil, &a} {
		write(fmt.Sprintf("scienceqa/data/test-%d.parquet", i), question{Question: new("Which?"), Choices: []string{"x", "y"}, Answer: new("1"), Image: shown})
	}
	testkit.Check(parquet.WriteFile(put("seed/test.parquet", ""), []clip{{"v0", []image{a, a, b, a}}}))
	for name, want := range map[string][]string{"gqa": {"b"}, "scienceqa": {"b", "a"}, "seed": {"b"}} {
		if got := shown(loadSet(t, name, Source{})); !slices.Equal(got, want) {
			t.Errorf("%s shows %q, want %q", name, got, want)
		}
	}
}

func TestTheGivenFolderOfImagesComesFirst(t *testing.T) {
	enterSets(t)
	put("mine/n1.PNG", "mine")
	if got := shown(loadSet(t, "gqa", Source{Images: "mine", Limit: 1})); !slices.Equal(got, []string{"mine"}) {
		t.Error(got)
	}
	testkit.Check(os.RemoveAll("gqa/images"))
	_, err := loadSet(t, "gqa", Source{}).Questions[0].Images[0].Read()
	testkit.Mentions(t, err, "n1", "--images")
}

func TestPythonListsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, literals := rapid.SliceOfN(rapid.String(), 1, 5).Draw(t, "texts"), []string{}
		for _, text := range want {
			literal := strconv.Quote(text)
			if !strings.ContainsAny(text, `'"`) {
				literal = "'" + literal[1:len(literal)-1] + "'"
			}
			literals = append(literals, literal)
		}
		if got := (row{}).with("[" + strings.Join(literals, ", ") + "]").texts(valueColumn); !slices.Equal(got, want) {
			t.Fatalf("got %q", got)
		}
	})
}

func TestRealSamplesHaveTheirImages(t *testing.T) {
	sources := testkit.RealData(t, "sources") + "/"
	for _, test := range []struct {
		name       string
		references []string
		questions  int
	}{
		{"pope", []string{sources + "pope"}, 3 * 138},
		{"vqav2", []string{sources + "vqav2"}, 148},
		{"refcoco", []string{sources + "refcoco/flattened", sources + "coco/annotations/instances_train2017.json"}, 36},
		{"reasonseg", []string{sources + "reasonseg"}, 1},
	} {
		set := loadSet(t, test.name, Source{References: test.references, Images: sources + "coco"})
		if got := len(shown(set)); got != test.questions || !set.Labelled || set.CheckAskable() != nil {
			t.Errorf("%s has %d images, want %d", test.name, got, test.questions)
		}
	}
}
