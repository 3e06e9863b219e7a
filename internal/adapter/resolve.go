package adapter

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Kind is what PEFT takes a module for.
type Kind int

// The kinds of module.
const (
	Linear Kind = iota
	Outer       // the patch embedding or the head, which "all-linear" leaves out
	Norm        // which can only be trained in full
)

// Layer is what an adapter does to one module.
type Layer struct {
	LoRA, InFull bool
	Size
}

// Size holds the settings of one layer's LoRA.
type Size struct {
	Rank         int
	Alpha, Scale float64
}

// A Naming is how some version of a model spelled its modules' paths: pairs of a current prefix and what stood in its place.
// The empty Naming is the current one.
type Naming [][2]string

// Spell returns a current path as it was in this naming.
func (n Naming) Spell(path string) string {
	for _, rule := range n {
		if rest, ok := strings.CutPrefix(path, rule[0]); ok {
			return rule[1] + rest
		}
	}
	return path
}

// Resolve sets a.Layers for a model's modules, which like a.Weights have their current paths.
//
// A config means what it did under the paths that it was trained with. Resolve reads it in each of
// the namings and takes the first that best explains the weights. Any setting that PEFT would now
// read otherwise is rewritten to name its modules one by one.
func (a *Adapter) Resolve(modules map[string]Kind, namings []Naming) error {
	m := newMatcher(a.Config)
	var fewest []int
	for _, naming := range namings {
		if layers, faults := a.read(m, modules, naming); fewest == nil || slices.Compare(faults, fewest) < 0 {
			a.Layers, fewest = layers, faults
		}
	}
	a.respell(m, modules)
	return m.err
}

// read applies the config under one naming. A weight that the config does not ask for counts too.
// The faults are the modules on which the two disagree, and then the patterns that match no LoRA.
func (a *Adapter) read(m *matcher, modules map[string]Kind, naming Naming) (layers map[string]Layer, faults []int) {
	layers, disagreements, idle := map[string]Layer{}, 0, slices.Concat(m.Ranks, m.Alphas)
	for path, kind := range modules {
		spelled := naming.Spell(path)
		asked := m.layer(spelled, kind)
		held := Layer{LoRA: a.Has(path+Down) || a.Has(path+Up)}
		held.InFull = a.Has(path+Weight) && !held.LoRA
		layer := Layer{LoRA: asked.LoRA || held.LoRA, InFull: asked.InFull || held.InFull}
		if layer.LoRA {
			layer.Size = m.size(spelled)
			idle = slices.DeleteFunc(idle, func(o Override) bool { return m.overrides(o, spelled) })
		}
		if layers[path] = layer; asked != held {
			disagreements++
		}
	}
	return layers, []int{disagreements, len(idle)}
}

// respell replaces the settings that do not give a.Layers under the current paths.
func (a *Adapter) respell(m *matcher, modules map[string]Kind) {
	var exact Config
	var targets, inFull, ranks, alphas bool // whether each must change
	for _, path := range slices.Sorted(maps.Keys(modules)) {
		want, got := a.Layers[path], m.layer(path, modules[path])
		targets, inFull = targets || got.LoRA != want.LoRA, inFull || got.InFull != want.InFull
		if want.InFull {
			exact.TrainedInFull = append(exact.TrainedInFull, path)
		}
		if !want.LoRA {
			continue
		}
		size, only := m.size(path), "^"+regexp.QuoteMeta(path)
		ranks, alphas = ranks || size.Rank != want.Rank, alphas || size.Alpha != want.Alpha
		exact.Targets.Names = append(exact.Targets.Names, path)
		if want.Rank != m.Rank {
			exact.Ranks = append(exact.Ranks, Override{only, float64(want.Rank)})
		}
		if want.Alpha != m.Alpha {
			exact.Alphas = append(exact.Alphas, Override{only, want.Alpha})
		}
	}
	c := &a.Config
	if inFull {
		c.TrainedInFull = exact.TrainedInFull
	}
	if targets || inFull { // which also keeps LoRA off its modules
		c.Targets, c.Excluded, c.OnlyLayers, c.LayerLists = exact.Targets, Targets{}, nil, nil
	}
	if ranks {
		c.Ranks = exact.Ranks
	}
	if alphas {
		c.Alphas = exact.Alphas
	}
}
