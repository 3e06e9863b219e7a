package chat

import "testing"

func TestImagesAreCountedByPartAndNotByText(t *testing.T) {
	question := Ask(2, "What does <image> mean?")
	if got := CountImages([]Message{question, Reply("<image>"), Ask(1, "And this?")}); got != 3 {
		t.Errorf("counted %d images, want 3", got)
	}
	if last := question.Content[2]; last.Type != TextPart || question.Text() != last.Text {
		t.Errorf("the question is %+v", question)
	}
}
