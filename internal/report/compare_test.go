package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"image"
	"image/png"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/eval"
	"github.com/fovea-vlm/fovea/eval/compare"
	"github.com/fovea-vlm/fovea/infer/fast"
	"github.com/fovea-vlm/fovea/internal/jsonfile"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

const markup = `<script>"`

// A trial is a folder with two questions of GQA, whose text is markup and whose answer is yes.
type trial struct {
	t   *testing.T
	dir string
}

func newTrial(t *testing.T, size image.Point) trial {
	dir := t.TempDir()
	var file bytes.Buffer
	testkit.Check(png.Encode(&file, white(image.Rectangle{Max: size})))
	testkit.Check(os.Mkdir(filepath.Join(dir, "images"), 0o777))
	testkit.Check(os.WriteFile(filepath.Join(dir, "images", "a.png"), file.Bytes(), 0o666))
	question := map[string]string{"question": markup, "answer": "yes", "imageId": "a.png"}
	testkit.Check(jsonfile.Write(filepath.Join(dir, "gqa.json"), map[string]any{"1": question, "2": question}))
	return trial{t, dir}
}

// run scores two answers. Each took a second for every system, and the second had the likelier refusal.
func (tr trial) run(method string, system int, evidence any, answers ...string) *compare.Run {
	dir := tr.t.TempDir()
	record := eval.Record{Version: eval.RecordVersion, Benchmark: "gqa", Method: method, Source: eval.Source{References: []string{filepath.Join(tr.dir, "gqa.json")}}}
	if system > 0 {
		record.Settings = map[string]string{"system": fmt.Sprint(system)}
	}
	var lines bytes.Buffer
	for i, answer := range answers {
		testkit.Check(json.NewEncoder(&lines).Encode(eval.Prediction{
			ID: fmt.Sprint(i + 1), Answer: answer, Seconds: float64(system), SlowProbability: new(0.3 + 0.5*float64(i)), Evidence: testkit.Must(json.Marshal(evidence)),
		}))
	}
	testkit.Check(os.WriteFile(filepath.Join(dir, "predictions.jsonl"), lines.Bytes(), 0o666))
	set := testkit.Must(testkit.Must(eval.Find("gqa")).Load(tr.t.Context(), record.Source))
	result := testkit.Must(set.Score(tr.t.Context(), testkit.Must(set.ReadPredictions(tr.t.Context(), dir)), eval.Options{}))
	testkit.Check(jsonfile.Write(filepath.Join(dir, eval.ScoreFile), result))
	testkit.Check(jsonfile.Write(filepath.Join(dir, eval.RecordFile), record))
	return testkit.Must(compare.Open(tr.t.Context(), dir))
}

func (tr trial) compared(runs ...*compare.Run) *compare.Comparison {
	return testkit.Must(compare.New(tr.t.Context(), runs, 0))
}

// saved returns the page, and those that it links to.
func (tr trial) saved(c *compare.Comparison, images string) (page string, linked []string) {
	path := filepath.Join(tr.dir, "a: #1.html")
	testkit.Check(ComparisonPage{Path: path, Examples: 5, Images: images}.Save(tr.t.Context(), c))
	page = string(testkit.Must(os.ReadFile(path)))
	for _, match := range regexp.MustCompile(`<a href="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		link := testkit.Must(url.Parse(html.UnescapeString(match[1])))
		linked = append(linked, string(testkit.Must(os.ReadFile(filepath.Join(tr.dir, link.Path)))))
	}
	return page, linked
}

func TestWrongAnswersLinkToTheirEvidenceAndTextStaysText(t *testing.T) {
	size := image.Pt(400, 200)
	tr := newTrial(t, size)
	slow := tr.run("fast", 0, slowResult(size, markup), "yes", markup)
	slow.Name, slow.Result.Official, slow.Result.Notes = markup+"|*", false, []string{markup}
	c := tr.compared(slow, tr.run("cofft", 0, zoomingResult(markup), "no", "yes"), tr.run("direct", 0, nil, "yes"))
	page, linked := tr.saved(c, "")
	wantCounts(t, page, map[string]int{`<image id="photo-`: 1, `<use href="#photo-1-1"/>`: 3, "No answer": 1, "<dt>Right in": 3, "<sup>†": 1, "<sup>‡": 1, "--system 1": 1})
	wantCounts(t, page, map[string]int{`reply amber">&lt;script&gt;&#34;<`: 1, `<dd dir="auto">&lt;script&gt;&#34;`: 3})
	wantCounts(t, strings.Join(append(linked, page), ""), map[string]int{"Fovea</b> FAST": 1, "Fovea</b> CoFFT": 1, "<script": 0, "ZgotmplZ": 0, "://": 0})
	wantCounts(t, ComparisonMarkdown(c), map[string]int{`| \<script>"\|\* |`: 5, `not the official figure; \<script>".`: 1, " <": 0})
}

func TestAPageWithoutItsPicturesSaysWhy(t *testing.T) {
	tr := newTrial(t, image.Pt(9, 9)) // not the image of the evidence, whose marks lie outside it
	c := tr.compared(tr.run("fast", 0, slowResult(image.Pt(400, 200), "ball"), "no", "yes"))
	moved := filepath.Join(tr.dir, "moved")
	testkit.Check(os.Rename(filepath.Join(tr.dir, "images"), moved))

	page, _ := tr.saved(c, moved)
	wantCounts(t, page, map[string]int{"no pictures": 0, "<figure": 1, ">Evidence<": 1})
	page, _ = tr.saved(c, "")
	wantCounts(t, page, map[string]int{"a.png is not in": 1, "<figure": 0, ">Evidence<": 0, "<dt>Asked": 1})
	if left, _ := filepath.Glob(filepath.Join(tr.dir, "*-evidence")); left != nil {
		t.Errorf("%v is left from the earlier page", left)
	}
	testkit.Replace(filepath.Join(tr.dir, "gqa.json"), `"2"`, `"3"`)
	page, _ = tr.saved(c, moved)
	wantCounts(t, page, map[string]int{"no longer hold the questions": 1, "<dt>Asked": 0, "<dt>Wanted": 1, "<b>50.00</b>": 1})
}

func TestTheEvidenceFolderKeepsAUsersFiles(t *testing.T) {
	tr := newTrial(t, image.Pt(9, 9))
	testkit.Check(os.Rename(filepath.Join(tr.dir, "images"), filepath.Join(tr.dir, "page-evidence")))
	err := ComparisonPage{Path: filepath.Join(tr.dir, "page.html")}.Save(t.Context(), tr.compared(tr.run("fast", 0, fast.Result{}, "no")))
	testkit.Mentions(t, err, "would delete a.png")
}

func TestASweepRunsFromOneSystemToTheOther(t *testing.T) {
	tr := newTrial(t, image.Pt(9, 9))
	c := tr.compared(tr.run("fast", 1, nil, "yes", "no"), tr.run("fast", 2, nil, "no", "yes"))
	page, _ := tr.saved(c, "")
	// The axes end at 2.08 s, and run from 48 to 102. Between the two probabilities both answers are right, in 1.5 s.
	wantCounts(t, page, map[string]int{`<path d="M1923 1926L`: 1, `L1442 74L962 1926L`: 1, `"dots" d="M962 1926h0"`: 1, `"dots" d="M1923 1926h0"`: 1, "--system 1": 0})
	wantCounts(t, ComparisonMarkdown(c), map[string]int{"| 0.5       | 50.0%    | 1.50 s | 100.00   |": 1, "2.00 s (2×)": 1})
}
