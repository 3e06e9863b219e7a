package chat

import (
	"errors"
	"fmt"
)

// CheckTurns returns an error unless, after an optional system turn, there are questions and each has an answer.
func CheckTurns(messages []Message) error {
	first := 0
	if len(messages) > 0 && messages[0].Role == System {
		first = 1
	}
	turns := messages[first:]
	for i, message := range turns {
		if want := [...]Role{User, Assistant}[i%2]; message.Role != want {
			return fmt.Errorf("turn %d is the %s's, but should be the %s's", first+i+1, message.Role, want)
		}
	}
	switch {
	case len(turns) == 0:
		return errors.New("the conversation has no question")
	case len(turns)%2 == 1:
		return errors.New("the last question has no answer")
	}
	return nil
}
