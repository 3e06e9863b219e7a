//go:build cgo

package main

import (
	"strings"
	"testing"
)

// The help of a flag spells its values out, unless they are too many.
func TestChoicesAgreeWithTheFlagsHelp(t *testing.T) {
	commands := everyCommand(newRoot())
	for key, values := range choices {
		command, name, _ := strings.Cut(key, "--")
		used := false
		for _, cmd := range commands {
			flag := cmd.Flags().Lookup(name)
			if flag == nil || command != "" && command != cmd.Name()+" " {
				continue
			}
			used = true
			for _, value := range values {
				if len(values) <= 4 && !strings.Contains(flag.Usage, value) {
					t.Errorf("%s --%s is completed with %s, which its help lacks", cmd.CommandPath(), name, value)
				}
			}
		}
		if !used {
			t.Errorf("there is no flag %s", key)
		}
	}
}
