package watch

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/fovea-vlm/fovea/internal/report"
	"github.com/fovea-vlm/fovea/internal/tensorboard"
)

// A step is a line of metrics.jsonl.
type step struct {
	Step     int      `json:"step"`
	Loss     *float64 `json:"loss"` // null if the step was skipped
	MaskLoss *float64 `json:"mask_loss"`
	Samples  int      `json:"samples"` // so far
	GradNorm *float64 `json:"grad_norm"`
	LR       *float64 `json:"lr"`
	Tokens   float64  `json:"tokens"`
	Seconds  float64  `json:"seconds"`
	// Older releases wrote neither of these.
	MemoryGB *float64 `json:"memory_gb"`
	Time     float64  `json:"time"`
}

func (w *Watcher) addStep(line []byte) error {
	var s step
	if err := json.Unmarshal(line, &s); err != nil {
		return err
	}
	p := &w.page
	if s.Step <= p.Step {
		return fmt.Errorf("step %d does not follow step %d", s.Step, p.Step)
	}
	values := make([]tensorboard.Value, 0, 8)
	show := func(tag string, curve *report.Curve, value *float64) {
		if value != nil {
			values = append(values, tensorboard.Value{Tag: tag, Number: *value})
			curve.Add(s.Step, *value)
		}
	}
	show("train/loss", &p.Loss, s.Loss)
	show("train/mask_loss", &p.MaskLoss, s.MaskLoss)
	show("train/grad_norm", &p.GradientNorm, s.GradNorm)
	show("train/lr", &p.Rate, s.LR)
	show("memory/peak_gb", &p.MemoryGB, s.MemoryGB)
	if s.Seconds > 0 {
		samples := float64(s.Samples-p.Samples) / float64(s.Step-p.Step) // a full disk can cost the log a line
		show("speed/samples_per_second", &p.SampleSpeed, new(samples/s.Seconds))
		show("speed/tokens_per_second", &p.TokenSpeed, new(s.Tokens/s.Seconds))
	}
	if s.Loss == nil {
		p.Skipped.Add(s.Step, 0)
	}
	p.Step, p.Samples, p.Seconds = s.Step, s.Samples, p.Seconds+s.Seconds
	p.SecondsLeft = w.pace.add(s.Seconds) * float64(max(p.Steps-p.Step, 0))
	w.time = cmp.Or(s.Time, w.time)
	w.events.Add(s.Step, w.time, values...)
	return nil
}

// A pace is the mean time of about the last fifty steps.
type pace struct{ seconds, steps float64 }

func (p *pace) add(seconds float64) (mean float64) {
	const decay = 0.98
	p.seconds, p.steps = p.seconds*decay+seconds, p.steps*decay+1
	return p.seconds / p.steps
}
