package adapter

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A matcher applies a config to the paths of modules, by PEFT's rules. It keeps its first error.
type matcher struct {
	Config
	compiled map[string]*regexp2.Regexp // PEFT's patterns often look ahead
	err      error
}

func newMatcher(c Config) *matcher {
	return &matcher{Config: c, compiled: map[string]*regexp2.Regexp{}}
}

// layer returns what the config asks of a module. Its rank, alpha and scale are left to [matcher.size].
func (m *matcher) layer(path string, kind Kind) Layer {
	inFull := slices.ContainsFunc(m.TrainedInFull, func(module string) bool { return strings.Contains("."+path+".", "."+module+".") })
	return Layer{InFull: inFull, LoRA: kind != Norm && !inFull && m.isTarget(path, kind)}
}

func (m *matcher) isTarget(path string, kind Kind) bool {
	switch {
	case m.picks("exclude_modules", m.Excluded, path):
		return false
	case strings.EqualFold(m.Targets.Pattern, "all-linear"):
		return kind == Linear
	case !m.picks("target_modules", m.Targets, path):
		return false
	}
	// A pattern or a whole path is not narrowed to some layers.
	return len(m.OnlyLayers) == 0 || m.Targets.Pattern != "" || slices.Contains(m.Targets.Names, path) || m.inChosenLayer(path)
}

func (m *matcher) picks(setting string, t Targets, path string) bool {
	if t.Pattern != "" {
		return m.match(setting, `(?:`+t.Pattern+`)\z`, path) != nil
	}
	return slices.ContainsFunc(t.Names, func(name string) bool { return strings.HasSuffix("."+path, "."+name) })
}

func (m *matcher) inChosenLayer(path string) bool {
	lists := m.LayerLists
	if strings.Join(lists, "") == "" {
		lists = []string{`[^.]*`}
	}
	for _, list := range lists {
		if found := m.match("layers_pattern", `(?:^|.*?\.)`+list+`\.(?<index>\d+)\.`, path); found != nil {
			index, err := strconv.Atoi(found.GroupByName("index").String())
			return err == nil && slices.Contains(m.OnlyLayers, index)
		}
	}
	return false
}

// size returns the rank, alpha and scale of LoRA on a module.
func (m *matcher) size(path string) Size {
	own := m.Config
	own.Rank, own.Alpha = int(m.valueAt(m.Ranks, path, float64(m.Rank))), m.valueAt(m.Alphas, path, m.Alpha)
	return Size{own.Rank, own.Alpha, own.Scale()}
}

func (m *matcher) valueAt(overrides Overrides, path string, usual float64) float64 {
	for _, o := range overrides {
		if m.overrides(o, path) {
			return o.Value
		}
	}
	return usual
}

func (m *matcher) overrides(o Override, path string) bool {
	return m.match("rank_pattern or alpha_pattern", `(.*\.)?(`+o.Pattern+`)$`, path) != nil
}

// match is Python's re.match. It returns nil for no match.
func (m *matcher) match(setting, pattern, path string) (found *regexp2.Match) {
	if m.err != nil {
		return nil
	}
	var err error
	if m.compiled[pattern] == nil {
		m.compiled[pattern], err = regexp2.Compile(`\A(?:` + pattern + `)`)
	}
	if err == nil {
		m.compiled[pattern].MatchTimeout = time.Second
		found, err = m.compiled[pattern].FindStringMatch(path)
	}
	if err != nil {
		m.err = fmt.Errorf("%s: %w", setting, err)
	}
	return found
}
