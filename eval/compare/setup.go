package compare

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fovea-vlm/fovea/infer/fast"
)

// The values of an [eval.Record] that mean something here.
const (
	methodFAST  = "fast"
	methodCoFFT = "cofft"

	settingSystem    = "system"
	settingThreshold = "threshold"
	settingWithout   = "without"
	settingSlow      = "slow"
)

// settings returns the record's, with one spelling for each choice of system and of parts.
func (r *Run) settings() map[string]string {
	settings := map[string]string{}
	maps.Copy(settings, r.Record.Settings)
	if threshold, err := strconv.ParseFloat(settings[settingThreshold], 64); err == nil && threshold == 0 && settings[settingSystem] != fast.One.String() {
		settings[settingSystem] = fast.Two.String() // every probability reaches it
		delete(settings, settingThreshold)
	}
	parts := strings.FieldsFunc(strings.ToLower(settings[settingWithout]), func(c rune) bool { return c < 'a' || c > 'z' })
	slices.Sort(parts)
	settings[settingWithout] = strings.Join(slices.Compact(parts), ",")
	maps.DeleteFunc(settings, func(key, value string) bool {
		return key == settingWithout && value == "" || key == settingSystem && strings.EqualFold(value, fast.Auto.String())
	})
	return settings
}

// System returns the one that the run was held to, or [fast.Auto].
func (e *Entry) System() fast.System {
	system, _ := fast.ParseSystem(e.run.settings()[settingSystem]) // Auto, if none was given
	return system
}

func (r *Run) without() []fast.Part {
	parts := []fast.Part{}
	for part := range strings.FieldsFuncSeq(r.settings()[settingWithout], func(c rune) bool { return c == ',' }) {
		parts = append(parts, fast.Part(part))
	}
	return parts
}

// sameSetup reports whether two runs have the same method and weights, and the same settings but for some.
func (r *Run) sameSetup(other *Run, butFor ...string) bool {
	ours, theirs := r.settings(), other.settings()
	for _, key := range butFor {
		delete(ours, key)
		delete(theirs, key)
	}
	return r.Record.Method == other.Record.Method && r.Record.Weights == other.Record.Weights && maps.Equal(ours, theirs)
}
