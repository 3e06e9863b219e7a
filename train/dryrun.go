package train

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/prompt"
	"github.com/fovea-vlm/fovea/internal/protocol"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

// Preview is what a run would do.
type Preview struct {
	Rows, ValRows, Steps, Ranks int
	Device, DType               string
	Plan                        MemoryPlan
	// Trained counts the weights under each name, with a layer's number as *.
	Trained map[string]int
	// Sample is the first row in training, with its supervised tokens between ⟦ and ⟧.
	Sample string
}

var layerNumber = regexp.MustCompile(`\.\d+\.`)

// DryRun checks all that [Run] would and plans the memory, but loads no weights and writes nothing.
// With a MemoryGB, it can plan for a CUDA device on a machine that has none.
func DryRun(ctx context.Context, config Config, log io.Writer) (Preview, error) {
	t := &trainer{Config: config, log: cmp.Or(log, io.Discard)}
	defer t.close()
	imagined := strings.HasPrefix(strings.ToLower(t.Device), "cuda") && tensor.GPUs() == 0 && t.MemoryGB > 0
	if imagined {
		if t.Device = "cpu"; t.DType == "" || strings.EqualFold(t.DType, "auto") {
			t.DType = tensor.BFloat16.String()
		}
	}
	if err := t.prepare(ctx); err != nil {
		return Preview{}, err
	}
	if err := t.corpus.read(ctx, t.Config, t.variant, t.log); err != nil {
		return Preview{}, err
	}
	d, memory := t.model.Device, tensor.Memory{}
	p := Preview{Rows: len(t.corpus.train), ValRows: len(t.corpus.val), Ranks: max(t.Nproc, t.team.Size), Device: "cuda", DType: t.model.DType.String()}
	p.Steps, _ = t.totals(p.Rows)
	if !imagined {
		if err := d.Run(func() { memory = d.Memory() }); err != nil {
			return Preview{}, err
		}
		if p.Device = d.String(); d.IsCPU() {
			memory.Free /= max(t.Nproc, t.team.LocalSize)
		}
	}
	p.Trained = map[string]int{}
	for name, stored := range t.description.Weights {
		p.Trained[layerNumber.ReplaceAllString(name, ".*.")] += tensor.Elements(stored.Shape)
	}
	var err error
	if p.Plan, err = t.settle(t.newPlanner(model.Hardware{GPU: imagined || !d.IsCPU(), DType: t.model.DType}, p.Ranks, memory)); err != nil {
		return Preview{}, err
	}
	p.Sample, err = t.render(t.epoch(t.corpus.train, 0)[0])
	return p, err
}

// render spells a row's tokens, with each run of image tokens once.
func (t *trainer) render(s *sample) (string, error) {
	v := t.variant
	rendered, err := v.Prompts.Training(s.layout(v, len(s.messages)))
	text, stream := &strings.Builder{}, v.Tokenizer.NewStream()
	starts := func(spans []prompt.Span, at int) int {
		return slices.IndexFunc(spans, func(span prompt.Span) bool { return span.Start == at })
	}
	for at := 0; at < len(rendered.IDs); at++ {
		id := rendered.IDs[at]
		if starts(rendered.Supervised, at) >= 0 {
			text.WriteString("⟦")
		}
		switch tile := starts(rendered.Tiles, at); {
		case tile >= 0:
			fmt.Fprintf(text, "‹%d image tokens›", rendered.Tiles[tile].End-at)
			at = rendered.Tiles[tile].End - 1
		case v.Masks != nil && id == v.Masks.Token:
			text.WriteString(protocol.SegToken)
		case v.Tokenizer.IsControl(id): // which a stream leaves out
			text.WriteString(stream.Add(id) + v.Tokenizer.Decode([]int{id}))
		default:
			text.WriteString(stream.Add(id))
		}
		if slices.ContainsFunc(rendered.Supervised, func(span prompt.Span) bool { return span.End == at+1 }) {
			text.WriteString("⟧")
		}
	}
	return text.String(), err
}

func (p Preview) String() string {
	text, plan, total := &strings.Builder{}, p.Plan, 0
	fmt.Fprintf(text, "%d steps on %d rows, with %d for validation, on %d x %s in %s\n\n", p.Steps, p.Rows, p.ValRows, p.Ranks, p.Device, p.DType)
	fmt.Fprintf(text, "Memory of a rank: %v\n", plan)
	fmt.Fprintf(text, "  %7.2f GB  frozen weights\n  %7.2f GB  trained weights, gradients and moments\n", plan.FrozenGB, plan.TrainedGB)
	fmt.Fprintf(text, "  %7.2f GB  activations of the largest pass, %d tokens\n", plan.ActivationsGB, plan.LargestTokens)
	if plan.OtherGB > 0 {
		fmt.Fprintf(text, "  %7.2f GB  the program and its data\n", plan.OtherGB)
	}
	for _, count := range p.Trained {
		total += count
	}
	fmt.Fprintf(text, "\nTrained weights: %s\n", humanize.Comma(int64(total)))
	for _, name := range slices.Sorted(maps.Keys(p.Trained)) {
		fmt.Fprintf(text, "  %12s  %s\n", humanize.Comma(int64(p.Trained[name])), name)
	}
	printable := strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, p.Sample)
	fmt.Fprintf(text, "\nThe first row, with its supervised tokens between ⟦ and ⟧:\n%s", printable)
	return text.String()
}
