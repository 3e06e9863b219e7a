// Package problems reports many faults as one error, so that a user can fix them all in one go.
package problems

import (
	"fmt"
	"strings"
)

// Report returns an error with the title and then a fault a line, or nil if there are no faults.
func Report[Fault any](title string, faults []Fault) error {
	if len(faults) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, fault := range faults {
		fmt.Fprintf(&lines, "\n  %v", fault)
	}
	return fmt.Errorf("%s:%s", title, lines.String())
}
