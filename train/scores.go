package train

import (
	"cmp"
	"fmt"
	"image"
	"maps"
	"slices"
	"strings"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/internal/geom"
)

// Validation is an adapter's result on the val split. Each row is given its true input, so a score
// is that of one stage alone.
type Validation struct {
	Step int     `json:"step"`
	Rows int     `json:"rows"`
	Loss float64 `json:"loss"` // per supervised token
	// Exact is the share of each kind's rows whose every target token is the greedy one.
	Exact    map[dataset.Kind]float64 `json:"exact,omitempty"`
	Switch   *SwitchScores            `json:"switch,omitempty"`
	Proposal *ProposalScores          `json:"proposal,omitempty"`
	Seg      *SegScores               `json:"seg,omitempty"`
	Samples  []Prediction             `json:"samples,omitempty"`
}

// totalLoss decides which adapter is the best.
func (v Validation) totalLoss() float64 { return v.Loss + cmp.Or(v.Seg, &SegScores{}).Loss }

// SwitchScores measure when a switch adapter refuses, on the rows that show no evidence. A row
// counts as refused when the first greedy token of the reply is the one that opens a refusal.
type SwitchScores struct {
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	F1        float64 `json:"f1"`
	Accuracy  float64 `json:"accuracy"`
}

// ProposalScores measure a proposal adapter's greedy replies. One that cannot be parsed scores 0.
type ProposalScores struct {
	Rows      int     `json:"rows"`
	RegionIoU float64 `json:"region_iou"`
	// BoxIoU is the mean over rows that have boxes, each divided by the larger count of true and given boxes.
	BoxIoU float64 `json:"box_iou"`
	// Found is the share of those rows that get some box, and None the share of the others that get "none".
	Found float64 `json:"found"`
	None  float64 `json:"none"`
}

// SegScores measure a seg adapter's masks, with the reply up to [SEG] given.
type SegScores struct {
	Masks int     `json:"masks"`
	Loss  float64 `json:"loss"`
	GIoU  float64 `json:"giou"` // the mean of each mask's IoU
	CIoU  float64 `json:"ciou"` // all intersections over all unions
}

func (v Validation) String() string {
	text := fmt.Sprintf("validation on %d rows: loss %.4f", v.Rows, v.Loss)
	if s := v.Switch; s != nil {
		text += fmt.Sprintf(", switch precision %.3f, recall %.3f, F1 %.3f, accuracy %.3f", s.Precision, s.Recall, s.F1, s.Accuracy)
	}
	if p := v.Proposal; p != nil {
		text += fmt.Sprintf(", region IoU %.3f, box IoU %.3f, found %.3f, none %.3f", p.RegionIoU, p.BoxIoU, p.Found, p.None)
	}
	if s := v.Seg; s != nil {
		text += fmt.Sprintf(", mask gIoU %.3f, cIoU %.3f", s.GIoU, s.CIoU)
	}
	var exact []string
	for _, kind := range slices.Sorted(maps.Keys(v.Exact)) {
		exact = append(exact, fmt.Sprintf("%s %.2f", kind, v.Exact[kind]))
	}
	if exact != nil {
		text += "; exact replies: " + strings.Join(exact, ", ")
	}
	return text
}

// A mean is 0 until it has values.
type mean struct{ sum, count float64 }

func (m *mean) add(value float64) { m.sum, m.count = m.sum+value, m.count+1 }

func (m *mean) addIf(hit bool) {
	if m.count++; hit {
		m.sum++
	}
}

func (m mean) value() float64 { return m.sum / max(m.count, 1) }

type refusalTally struct{ precision, recall, accuracy mean }

func (r *refusalTally) add(wanted, refused bool) {
	r.accuracy.addIf(wanted == refused)
	if wanted {
		r.recall.addIf(refused)
	}
	if refused {
		r.precision.addIf(wanted)
	}
}

func (r *refusalTally) scores() *SwitchScores {
	f1 := mean{2 * r.recall.sum, r.precision.count + r.recall.count}
	return &SwitchScores{Precision: r.precision.value(), Recall: r.recall.value(), F1: f1.value(), Accuracy: r.accuracy.value()}
}

type boxTally struct{ region, box, found, none mean }

func (b *boxTally) add(kind dataset.Kind, wanted, given []geom.Box, understood bool) {
	switch {
	case kind == dataset.Region:
		b.region.add(geom.MatchedIoU(wanted, given))
	case len(wanted) == 0:
		b.none.addIf(understood && len(given) == 0)
	default:
		b.box.add(geom.MatchedIoU(wanted, given))
		b.found.addIf(len(given) > 0)
	}
}

func (b *boxTally) scores() *ProposalScores {
	return &ProposalScores{
		Rows:      int(b.region.count + b.box.count + b.none.count),
		RegionIoU: b.region.value(), BoxIoU: b.box.value(), Found: b.found.value(), None: b.none.value(),
	}
}

type maskTally struct{ loss, each, pixels mean }

func (t *maskTally) add(loss float64, drawn *image.Gray, m loadedMask, sourcePixels int) {
	var iou mean
	for i, pixel := range drawn.Pix {
		if wanted := m.inside.Pix[i] != 0; (wanted || pixel != 0) && (m.ignored == nil || m.ignored.Pix[i] == 0) {
			iou.addIf(wanted && pixel != 0)
		}
	}
	t.loss.add(loss)
	if iou.count == 0 { // nothing was to be drawn, and nothing was
		t.each.add(1)
		return
	}
	t.each.add(iou.value())
	weight := float64(sourcePixels) / float64(len(drawn.Pix)) // above 1 where the masks were shrunk
	t.pixels = mean{t.pixels.sum + weight*iou.sum, t.pixels.count + weight*iou.count}
}

func (t *maskTally) scores() *SegScores {
	return &SegScores{Masks: int(t.each.count), Loss: t.loss.value(), GIoU: t.each.value(), CIoU: t.pixels.value()}
}
