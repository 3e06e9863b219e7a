package judge

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/infer"
	"github.com/fovea-vlm/fovea/infer/remote"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// A model has a way with each message's first word. Any other it repeats.
type model struct{ asked []string }

func (m *model) Generate(_ context.Context, request infer.Request) (infer.Result, error) {
	message := request.Messages[0].Text()
	word, _, _ := strings.Cut(message, "\n")
	m.asked = append(m.asked, word)
	switch {
	case word == "rejected":
		return infer.Result{}, remote.ErrRejected
	case word == "broken":
		return infer.Result{}, errors.New("it is down")
	case word == "shy" && request.Temperature > 0 && strings.HasSuffix(message, "A number!"):
		word = "0.5"
	}
	return infer.Result{Answer: word}, nil
}

// grade makes a task of each word, and returns those that reached the model.
func grade(t *testing.T, words string) (grades []Grade, asked string, err error) {
	var tasks []Task
	for word := range strings.FieldsSeq(words) {
		tasks = append(tasks, Task{Name: "task " + word, Message: word, Reminder: "A number!", Read: func(reply string) []Grade {
			if score, err := strconv.ParseFloat(reply, 64); err == nil {
				return []Grade{{Score: score}}
			}
			return nil
		}})
	}
	m := &model{}
	byTask, err := Judge{Model: m, Identity: "mock", Requests: 1}.Grade(t.Context(), tasks)
	return slices.Concat(byTask...), strings.Join(m.asked, " "), err
}

func TestOnlyRepliesThatCanBeReadAreKept(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for _, want := range []string{"mute mute mute mute rejected shy shy shy 1", "mute mute mute mute rejected"} {
		grades, asked, err := grade(t, "mute rejected shy 1")
		testkit.Mentions(t, err, `task mute: the reply holds no verdict: "mute"`, "task rejected: ")
		if asked != want || !slices.Equal(grades, []Grade{{Score: 0.5}, {Score: 1}}) {
			t.Errorf("asked %q for %v, want %q", asked, grades, want)
		}
	}
}

func TestAJudgeThatFailsIsAskedNoMore(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	_, asked, err := grade(t, "0 broken 1")
	testkit.Mentions(t, err, "the judge failed on task broken", "it is down")
	if asked != "0 broken" {
		t.Errorf("asked %q", asked)
	}
}
