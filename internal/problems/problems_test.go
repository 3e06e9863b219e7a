package problems

import "testing"

func TestReport(t *testing.T) {
	if err := Report("bad rows", []error(nil)); err != nil {
		t.Errorf("no faults gave %v", err)
	}
	if got, want := Report("100% bad", []string{"a", "b"}).Error(), "100% bad:\n  a\n  b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
