package eval

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/internal/textfile"
)

// The two kinds of question that CharXiv asks of each chart. They are scored apart.
const (
	descriptive = "descriptive"
	reasoning   = "reasoning"
)

// questionsPerChart counts the descriptive ones.
const questionsPerChart = 4

var charXiv = &Benchmark{
	Name: "charxiv", Title: "CharXiv", Metric: "accuracy", MaxTokens: 1024, Judged: true,
	layouts: [][]string{
		{"reasoning_val.json", "reasoning_test.json", "descriptive_val.json", "descriptive_test.json"},
		{"data/reasoning_*.json", "data/descriptive_*.json"},
	},
	split: "val", imageFolders: []string{"../images"},
	read: readCharXiv, load: loadCharXiv, adapt: adaptCharXiv,
	stores: []string{"score", "extracted_answer"}, gradeAll: gradeCharXiv,
	submit: submitCharXiv,
}

// A chartQuestion is what CharXiv's prompts are made from.
type chartQuestion struct {
	figure string
	// A descriptive question has a template, a position among its chart's, and a subplot. A reasoning one has a type of answer.
	template, position, answerType int
	subplot                        string
	constants                      string // the authors' file of prompts, if it was found
}

func chartOf(it *item) *chartQuestion { return it.facts.(*chartQuestion) }

func (c *chartQuestion) kind() string {
	if c.template > 0 {
		return descriptive
	}
	return reasoning
}

// loadCharXiv keeps one kind of question: the one that the split names, as in descriptive_val, or that the predictions answer,
// or else reasoning if the files have it.
func loadCharXiv(l *loader) error {
	var kind string
	for _, name := range []string{descriptive, reasoning} {
		if before, after, found := strings.Cut(strings.ToLower(l.Split), name); found {
			kind, l.Split = name, strings.Trim(before+after, "_- ")
		}
	}
	constants := l.beside("constants.py", "src/constants.py", "../src/constants.py")
	l.References = slices.DeleteFunc(slices.Clone(l.References), func(path string) bool { return textfile.Ext(path) == ".py" })
	if err := l.readReferences(); err != nil {
		return err
	}
	wanted := cmp.Or(kind, l.answeredKind(), reasoning)
	var found bool
	if l.items, found = narrow(l.items, func(it *item) bool { return chartOf(it).kind() == wanted }); !found && kind != "" {
		return fmt.Errorf("%s: there is no %s question in it", strings.Join(l.References, ", "), kind)
	}
	if len(l.items) > 0 {
		l.note("these are the %s questions", chartOf(l.items[0]).kind())
	}
	return cmp.Or(l.wordCharts(constants), l.groupCharts())
}

// answeredKind tells from their first row whether the predictions to be scored are descriptive ones.
func (l *loader) answeredKind() (kind string) {
	l.peekAtPredictions(func(r row) error {
		if r.has("qid", "resp_id") || strings.Contains(r.id(), "_") {
			kind = descriptive
		}
		return io.EOF // one row is enough
	})
	return kind
}

// groupCharts adds the subject and year of each chart, from the file that the authors keep them in.
func (l *loader) groupCharts() error {
	metadata, groups := l.beside("image_metadata_val.json", "data/image_metadata_val.json"), map[string][]string{}
	if metadata == "" {
		return nil
	}
	err := eachRow(l.ctx, metadata, func(r row) error {
		groups[r.id()] = r.namedGroups("category", "year")
		return nil
	})
	for _, it := range l.items {
		it.groups = slices.Compact(slices.Sorted(slices.Values(append(it.groups, groups[chartOf(it).figure]...))))
	}
	return err
}

// readCharXiv takes a chart of the official files or of Hugging Face's, or one question of VLMEvalKit's.
func readCharXiv(l *loader, r row) error {
	figure := figureOf(r)
	qids, answers := r.rows("qids"), r.rows("answers")
	for k := 1; r.has(fmt.Sprint("descriptive_q", k)); k++ {
		qids, answers = append(qids, r.with(r.cell(fmt.Sprint("descriptive_q", k)))), append(answers, r.with(r.cell(fmt.Sprint("descriptive_a", k))))
	}
	if r.has("qid") {
		qids, answers = r.rows("qid"), []row{r.with(r.cell("answer"))}
	}
	if answers = append(answers, make([]row, len(qids))...); len(qids) == 0 && !r.has("inst_category", "reasoning_a_type") {
		return errors.New("it has no qids or inst_category, so this is not a file of CharXiv's questions")
	}
	add := func(c chartQuestion, it item) error {
		c.figure, it.image, it.cluster, it.split, it.facts = figure, figure+".jpg", figure, splitOf(r.file), &c
		it.groups = slices.Concat(it.groups, subplotGroup(r), r.namedGroups("category", "year"))
		if it.prompt = r.text("question"); it.prompt == "" {
			it.prompt, it.reworded = ownChartPrompt(&c, &it), true
		}
		return l.add(r, it)
	}
	for k, qid := range qids {
		template, _ := qid.integer(valueColumn)
		if template < 1 || template > len(chartTemplates) {
			return fmt.Errorf("%q is not one of the %d templates", qid.text(valueColumn), len(chartTemplates))
		}
		c := chartQuestion{template: template, position: k, subplot: subplotOf(r)}
		if r.has("qid") {
			c.position = l.count(r, "chart "+figure) - 1
		}
		groups := []string{fmt.Sprintf("template: %02d", template), "skill: " + chartTemplates[template-1].skill}
		if err := add(c, item{id: fmt.Sprint(figure, "_", c.position), answers: nonBlank(answers[k].text(valueColumn)), groups: groups}); err != nil {
			return err
		}
	}
	if r.has("qid") || !r.has("inst_category", "reasoning_a_type") {
		return nil
	}
	answerType, _ := r.integer("inst_category", "reasoning_a_type")
	if answerType < 1 || answerType > len(chartAnswerTypes) {
		return fmt.Errorf("%q is not one of the %d types of answer", r.text("inst_category", "reasoning_a_type"), len(chartAnswerTypes))
	}
	return add(chartQuestion{answerType: answerType}, item{
		id: figure, stem: r.text("query", "reasoning_q", "raw_question"), answers: nonBlank(r.text("answer", "reasoning_a")),
		groups: []string{"answer: " + chartAnswerTypes[answerType-1].name},
	})
}

// figureOf returns a chart's id. Hugging Face has it only in the name of the image.
func figureOf(r row) string {
	return cmp.Or(r.ident("figure_id"), r.id(), bareName(r.text("figure_path")))
}

// subplotOf names the part of a chart that its descriptive questions are about.
func subplotOf(r row) string {
	place := r.texts("subplot_loc")
	if len(place) == 0 {
		place = []string{r.ident("subplot_row"), r.ident("subplot_col")}
	}
	switch {
	case len(place) == 1:
		return place[0]
	case place[0] == "0" || place[0] == "":
		return "the current plot"
	}
	return fmt.Sprintf("the subplot at row %s and column %s", place[0], place[1])
}

func subplotGroup(r row) []string {
	switch count, stated := r.integer("num_subplots"); {
	case !stated:
		return nil
	case count == 1:
		return []string{"subplots: 1"}
	case count <= 4:
		return []string{"subplots: 2-4"}
	}
	return []string{"subplots: 5+"}
}

// adaptCharXiv gives a row the official id if it has none, or has VLMEvalKit's.
func adaptCharXiv(s *Set, r row, p *Prediction) {
	if p.ID != "" && !r.has("index") {
		return
	}
	p.ID = cmp.Or(r.ident("resp_id"), figureOf(r))
	template, isDescriptive := r.integer("qid")
	for position := 0; isDescriptive && position < questionsPerChart; position++ {
		if i, known := s.places[fmt.Sprint(figureOf(r), "_", position)]; known && chartOf(s.items[i]).template == template {
			p.ID = s.items[i].id
		}
	}
}

// submitCharXiv names its file as the official script wants that of a model called fovea.
func submitCharXiv(dir string, attempts []attempt) (string, error) {
	name := fmt.Sprintf("gen-fovea-%s_%s.json", chartOf(attempts[0].item).kind(), cmp.Or(attempts[0].split, "val"))
	return submitByID(dir, name, attempts, func(a attempt) any {
		c := chartOf(a.item)
		figure, _ := strconv.Atoi(c.figure)
		if c.kind() == descriptive {
			return map[string]any{"figure_id": figure, "subq_idx": c.position, "qid": c.template, "response": a.Answer}
		}
		return map[string]any{"figure_id": figure, "inst_category": c.answerType, "raw_question": a.stem, "response": a.Answer}
	})
}
