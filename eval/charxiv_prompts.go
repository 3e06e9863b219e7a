package eval

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/eval/internal/judge"
	"github.com/fovea-vlm/fovea/eval/internal/python"
)

const (
	extraction  = "information extraction"
	enumeration = "enumeration"
	patterns    = "pattern recognition"
	counting    = "counting"
)

// chartTemplates are the descriptive questions, from 1: the skill that each counts for, the key of its official rubric,
// and what it asks for, in our wording.
var chartTemplates = []struct{ skill, rubric, asks string }{
	{extraction, "title", "its written title; a lone letter is not one"},
	{extraction, "ocr", "the text that labels its x-axis"},
	{extraction, "ocr", "the text that labels its y-axis"},
	{extraction, "ocr", "the first tick label of its x-axis, from the left"},
	{extraction, "ocr", "the last tick label of its x-axis, from the left"},
	{extraction, "ocr", "the bottom tick label of its y-axis"},
	{extraction, "ocr", "the top tick label of its y-axis"},
	{enumeration, "quant", "the constant step from one numbered tick of its x-axis to the next"},
	{enumeration, "quant", "the constant step from one numbered tick of its y-axis to the next"},
	{counting, "quant", "the count of its data lines"},
	{patterns, "bool", "Yes if two of its data lines cross, and No if none do"},
	{counting, "quant", "the count of entries in its legend"},
	{enumeration, "enum", "its legend's entries, going down and then across, with commas between them"},
	{enumeration, "quant", "the largest tick label of its colour bar minus the smallest"},
	{enumeration, "quant", "the largest tick label of its colour bar"},
	{patterns, "trend", "a few words on how its data moves along the x-axis"},
	{"compositionality", "quant", "the count of tick labels on all its axes together"},
	{patterns, "layout", `its grid of subplots, as "ROWS by COLUMNS"`},
	{counting, "quant", "the count of its subplots"},
}

// firstFigureTemplate is the first of those that ask about the whole figure.
const firstFigureTemplate = 18

// chartAnswerTypes are those of the reasoning questions, from 1.
var chartAnswerTypes = []struct{ name, asks string }{
	{"text in chart", "text that is written in the chart"},
	{"text in general", "one of the options given, or else a short phrase"},
	{"number in chart", "a number that is written in the chart"},
	{"number in general", "a number"},
}

// numberType is the type of answer whose prompt gives the label's count of decimals.
const numberType = 4

func ownChartPrompt(c *chartQuestion, it *item) string {
	if c.kind() == descriptive {
		about := c.subplot
		if c.template >= firstFigureTemplate {
			about = "the whole figure"
		}
		return fmt.Sprintf(`Look at %s, and give %s. If it has no such thing, say "Not Applicable".`, about, chartTemplates[c.template-1].asks)
	}
	prompt := it.stem + "\nEnd your reply with " + chartAnswerTypes[c.answerType-1].asks
	if c.answerType == numberType && it.answers != nil {
		prompt += fmt.Sprintf(" with %d decimal(s)", decimals(it.answers[0]))
	}
	return prompt + "."
}

// wordCharts gives the questions the authors' wording, from their file of prompts and the code beside it.
func (l *loader) wordCharts(constants string) error {
	if constants == "" {
		return nil
	}
	const descriptives, reasonings = "DESCRIPTIVE_RESP_INST", "REASONING_RESP_INST"
	templates, err := readWording(l.ctx, constants, descriptives, reasonings)
	if err != nil {
		return err
	}
	const askWhole, askDecimals = "inst", "inst#2"
	var numbers wording
	if code := glob(filepath.Dir(constants), "reasoning_utils.py"); code != nil {
		if numbers, err = readWording(l.ctx, code[0], askWhole, askDecimals); err != nil {
			return err
		}
	}
	for _, it := range l.items {
		c := chartOf(it)
		c.constants = constants
		name, fields := fmt.Sprintf("%s[%d]", descriptives, c.template), []string{"For " + c.subplot + ", "}
		if c.kind() == reasoning {
			name, fields = fmt.Sprintf("%s[%d]", reasonings, c.answerType), []string{it.stem, numbers[askWhole]}
		}
		if !it.reworded || c.answerType == numberType && (len(numbers) < 2 || it.answers == nil) {
			continue
		}
		if c.answerType == numberType && strings.Contains(it.answers[0], ".") {
			fields[1] = strings.ReplaceAll(numbers[askDecimals], "{num_decimal}", strconv.Itoa(decimals(it.answers[0])))
		}
		if err := templates.needs(name); err != nil {
			return fmt.Errorf("%s: %w", constants, err)
		}
		it.prompt, it.reworded = format(templates[name], fields), false
	}
	return nil
}

// format puts fields in the places that {} marks, as far as there are any.
func format(template string, fields []string) string {
	pieces := strings.SplitN(template, "{}", len(fields)+1)
	for i := 1; i < len(pieces); i++ {
		pieces[i] = fields[i-1] + pieces[i]
	}
	return strings.Join(pieces, "")
}

// The names in the authors' file of what the judge is told.
const (
	reasoningOpening   = "REASONING_GRADING_PREFIX"
	reasoningRubrics   = "REASONING_GRADING_INST"
	descriptiveOpening = "DESCRIPTIVE_GRADING_PREFIX"
	descriptiveAsks    = "DESCRIPTIVE_GRADING_QMAP"
	descriptiveRubrics = "DESCRIPTIVE_GRADING_ICL"
)

var charXivJudging = &judging{
	model: "gpt-4o-2024-05-13", source: "constants.py", digest: "fabb1971749d452d",
	names: []string{reasoningOpening, reasoningRubrics, descriptiveOpening, descriptiveAsks, descriptiveRubrics},
	stored: func(r row, options Options) (judge.Grade, bool) {
		score, err := strconv.ParseFloat(r.word("score"), 64)
		failed := score != 0 && score != 1 // the official script stores -1 when its judge gives no grade
		return judge.Grade{Score: credit(score == 1), Answer: r.text("extracted_answer"), Unjudged: failed}, err == nil && (!failed || options.Judge == nil)
	},
	cases: charXivCases,
}

func gradeCharXiv(ctx context.Context, attempts []attempt, options Options, result *Result) ([]Verdict, error) {
	if len(attempts) > 0 {
		options.JudgePrompt = cmp.Or(options.JudgePrompt, chartOf(attempts[0].item).constants)
	}
	grades, err := charXivJudging.grades(ctx, attempts, options, result)
	if err != nil {
		return nil, err
	}
	noteOwnQuestions(attempts, result, false, "add the authors' src/constants.py to the references")
	verdicts := verdictsOf(attempts, grades)
	if failed := slices.DeleteFunc(grades, func(grade judge.Grade) bool { return !grade.Unjudged }); len(failed) > 0 {
		result.note("%d stored grade(s) are the judge's failures, which count as wrong; with --grades and --judge they are graded again", len(failed))
	}
	return verdicts, nil
}

// The official judge gets descriptive answers this many at a time, and this seed.
const (
	answersPerMessage = 5
	charXivSeed       = 42
)

func charXivCases(attempts []attempt, prompt wording) ([]judgeCase, error) {
	if len(prompt) > 1 && chartOf(attempts[0].item).kind() == descriptive {
		return descriptiveCases(attempts, prompt)
	}
	task := judge.Task{
		Seed: charXivSeed, Read: func(reply string) []judge.Grade { return readChartGrades(reply, "") },
		Reminder: `Reply with one JSON object: {"extracted_answer": the response's final answer, "score": 1 if it agrees and 0 if not}.`,
	}
	var err error
	cases := oneByOne(attempts, task, func(a attempt) string {
		c := chartOf(a.item)
		question := cmp.Or(a.stem, a.prompt)
		if prompt == nil {
			const instruction = "Does the final answer of a response to a question about a chart agree with the reference? " +
				"Numbers must be equal in value, and lists in order. Spelling and notation may differ."
			return ownMessage(instruction, task.Reminder, map[string]string{"question": question, "reference": a.answers[0], "response": a.Answer})
		}
		template := wording{"rubric": prompt[reasoningOpening] + prompt[fmt.Sprintf("%s[%d]", reasoningRubrics, c.answerType)]}
		err = cmp.Or(err, template.needs("rubric", "<|ground_truth|>", "<|response|>"))
		return strings.NewReplacer("<|question|>", question, "<|ground_truth|>", a.answers[0], "<|response|>", a.Answer).Replace(template["rubric"])
	})
	return cases, err
}

// descriptiveCases groups the answers by template, as the official script does.
func descriptiveCases(attempts []attempt, prompt wording) (cases []judgeCase, err error) {
	for i, template := range chartTemplates {
		asks, rubric := fmt.Sprintf("%s[%d]", descriptiveAsks, i+1), fmt.Sprintf("%s[%s]", descriptiveRubrics, template.rubric)
		members := slices.DeleteFunc(slices.Clone(attempts), func(a attempt) bool { return chartOf(a.item).template != i+1 })
		for batch := range slices.Chunk(members, answersPerMessage) {
			if err := cmp.Or(prompt.needs(descriptiveOpening), prompt.needs(asks), prompt.needs(rubric)); err != nil {
				return nil, err
			}
			var suffixes, keys []string
			var answers strings.Builder
			for k, a := range batch {
				suffix := fmt.Sprint("_T", k+1)
				suffixes, keys = append(suffixes, suffix), append(keys, "'extract_answer"+suffix+"'", "'score"+suffix+"'")
				fmt.Fprintf(&answers, "T%d:\nResponse %[1]d: %s\nGround Truth %[1]d: %[3]s\n\n", k+1, a.Answer, a.answers[0])
			}
			keyList := "[" + strings.Join(keys, ", ") + "]"
			fields := strings.NewReplacer("<|NUM_TRIPLETS|>", strconv.Itoa(len(batch)), "<|OVERARCHING_QUESTION|>", prompt[asks], "<|JSON_KEYS|>", keyList)
			cases = append(cases, judgeCase{about: batch, Task: judge.Task{
				Message: fields.Replace(prompt[descriptiveOpening]) + prompt[rubric] + answers.String(),
				Seed:    charXivSeed, Reminder: "Reply with one JSON object that has the keys " + keyList + ".",
				Read: func(reply string) []judge.Grade { return readChartGrades(reply, suffixes...) },
			}})
		}
	}
	return cases, nil
}

// jsonMember matches a name and a plain value. Judges copy the official examples, which are not valid JSON.
var jsonMember = regexp.MustCompile(`"(\w+)"\s*:\s*("(?:[^"\\]|\\.)*"|[-\w.]+)`)

// readChartGrades reads the score and the extracted answer under each suffix.
func readChartGrades(reply string, suffixes ...string) (grades []judge.Grade) {
	members := map[string]string{}
	for _, match := range jsonMember.FindAllStringSubmatch(reply, -1) {
		members[match[1]], _ = python.Unquote(match[2])
	}
	for _, suffix := range suffixes {
		score, ok := share(members["score"+suffix])
		if !ok || score != 0 && score != 1 {
			return nil
		}
		grades = append(grades, judge.Grade{Score: score, Answer: cmp.Or(members["extracted_answer"+suffix], members["extract_answer"+suffix])})
	}
	return grades
}
