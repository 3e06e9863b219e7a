package eval

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var mme = &Benchmark{
	Name: "mme", Title: "MME", Metric: "perception", MaxTokens: 128,
	layouts: [][]string{
		{"mme_benchmark*/*/" + mmeQuestionFolder + "/*.txt", "mme_benchmark*/*/*.txt"},
		{"*/" + mmeQuestionFolder + "/*.txt", "*/*.txt", "*.txt"}, {"llava_mme.jsonl"},
	},
	imageFolders: []string{"MME_Benchmark_release_version"},
	read:         readMME,
	adapt: func(_ *Set, r row, p *Prediction) {
		if line := mmeLineOf(r); line.task != "" && line.question != "" {
			p.ID = line.key()
			if r.has(valueColumn) {
				p.Answer = line.response
			}
		}
	},
	grade: func(it *item, p Prediction) Verdict {
		got := parseMME(p.Answer)
		return Verdict{Score: credit(got == it.answers[0]), Got: got, Unparsed: got == ""}
	},
	headline: func(verdicts []Verdict) float64 {
		return sumOfTasks("", scoreGroups(verdicts, mmeTaskScore), perceptionTasks).Score
	},
	parts: func(verdicts []Verdict) []Part {
		tasks := scoreGroups(verdicts, mmeTaskScore)
		return append([]Part{sumOfTasks("perception", tasks, perceptionTasks), sumOfTasks("cognition", tasks, cognitionTasks)}, tasks...)
	},
	submit: submitMME,
}

const mmeQuestionFolder = "questions_answers_yn"

var (
	perceptionTasks = []string{"existence", "count", "position", "color", "posters", "celebrity", "scene", "landmark", "artwork", "OCR"}
	cognitionTasks  = []string{"commonsense_reasoning", "numerical_calculation", "text_translation", "code_reasoning"}
	mmeTasks        = slices.Concat(perceptionTasks, cognitionTasks)
)

// An mmeLine is a question as any of MME's files has it. Its task is empty if the file is not one of them.
type mmeLine struct{ task, image, question, label, response string }

func mmeLineOf(r row) (line mmeLine) {
	cells := strings.SplitN(r.text(valueColumn), "\t", 4)
	switch folder := folderName(r.file); {
	case !r.has(valueColumn):
		line.image = strings.ReplaceAll(r.text("image_path", "question_id"), `\`, "/")
		line.task, _, _ = strings.Cut(line.image, "/")
		line.task, line.question, line.label = cmp.Or(r.word("category"), line.task), r.text("question", "prompt", "text"), r.text("answer")
	case len(cells) > 2: // a task's results, or the template for them
		cells = append(cells, "")
		line = mmeLine{bareName(r.file), bareName(r.file) + "/" + cells[0], cells[1], cells[2], cells[3]}
	case len(cells) == 2 && strings.EqualFold(folder, mmeQuestionFolder):
		task := folderName(filepath.Dir(r.file))
		line = mmeLine{task, task + "/images/" + bareName(r.file), cells[0], cells[1], ""}
	case len(cells) == 2:
		line = mmeLine{folder, folder + "/" + bareName(r.file), cells[0], cells[1], ""}
	}
	task := slices.IndexFunc(mmeTasks, func(task string) bool { return strings.EqualFold(task, line.task) })
	if task < 0 {
		return mmeLine{}
	}
	line.task, line.question, line.label = mmeTasks[task], yesOrNoStem(line.question), strings.ToLower(strings.TrimSpace(line.label))
	return line
}

func (line mmeLine) pair() string { return line.task + "/" + bareName(line.image) }

// key names a question by its text, since the files give both of an image's questions the same id, or none.
func (line mmeLine) key() string { return line.pair() + " " + line.question }

func readMME(l *loader, r row) error {
	line := mmeLineOf(r)
	switch {
	case line.task == "" && r.has(valueColumn) && !strings.Contains(r.text(valueColumn), "\t"): // such as a readme
		return nil
	case line.task == "" || line.image == "":
		return errors.New("it names no task and image of MME")
	}
	it := item{
		id: fmt.Sprintf("%s/%d", line.pair(), l.count(r, line.pair())), join: line.key(), aliases: nonBlank(r.ident("index")),
		stem: line.question, prompt: shortPrompt(line.question), image: line.image,
		answers: nonBlank(line.label), groups: []string{line.task}, cluster: line.pair(),
	}
	return errors.Join(checkYesOrNo(it.answers), l.add(r, it))
}

// parseMME looks only at the first four characters, so "None" is a no.
func parseMME(answer string) string {
	for _, word := range []string{"yes", "no"} {
		if strings.Contains(fmt.Sprintf("%.4s", strings.ToLower(answer)), word) {
			return word
		}
	}
	return ""
}

// mmeTaskScore is the accuracy, plus the share of images whose questions are all right.
func mmeTaskScore(verdicts []Verdict) float64 {
	spoilt := map[string]bool{}
	for _, v := range verdicts {
		spoilt[v.Cluster] = spoilt[v.Cluster] || v.Score < 1
	}
	var sum float64
	for _, v := range verdicts {
		sum += v.Score + credit(!spoilt[v.Cluster])
	}
	return percent(sum, float64(len(verdicts)))
}

func sumOfTasks(name string, tasks []Part, which []string) Part {
	sum := Part{Name: name}
	for _, task := range tasks {
		if slices.Contains(which, task.Name) {
			sum.Score, sum.Questions = sum.Score+task.Score, sum.Questions+task.Questions
		}
	}
	return sum
}

var flatCell = strings.NewReplacer("\t", " ", "\r", " ", "\n", " ")

// submitMME writes a file for each task, in which an image's two questions follow each other.
func submitMME(dir string, attempts []attempt) (string, error) {
	const name = "submission"
	slices.SortStableFunc(attempts, func(a, b attempt) int { return cmp.Compare(a.cluster, b.cluster) })
	files := map[string][]byte{}
	for _, a := range attempts {
		if a.answers == nil {
			return "", errors.New("MME's scorer takes the labels too; add the benchmark's folder with --references")
		}
		task := a.groups[0]
		files[task] = fmt.Appendf(files[task], "%s\t%s %s\t%s\t%s\n",
			path.Base(a.image), a.stem, askYesOrNo, capitalize(a.answers[0]), flatCell.Replace(a.Answer))
	}
	err := os.MkdirAll(filepath.Join(dir, name), 0o777)
	for task, lines := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name, task+".txt"), lines, 0o666))
	}
	return name, err
}
