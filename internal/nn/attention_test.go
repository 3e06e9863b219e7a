package nn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fovea-vlm/fovea/internal/tensor"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

const heads, kvHeads, headSize = 4, 2, 8

// tokens are random queries, keys and values.
type tokens struct{ q, k, v []float32 }

func drawTokens(count int) tokens {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(heads int) []float32 {
		values := make([]float32, count*heads*headSize)
		for i := range values {
			values[i] = float32(random.NormFloat64())
		}
		return values
	}
	return tokens{draw(heads), draw(kvHeads), draw(kvHeads)}
}

func (x tokens) attend(d *tensor.Device, attention Attention, start, count int) []float32 {
	return x.attendIn(tensor.Float32, d, attention, start, count)
}

func (x tokens) attendIn(dtype tensor.DType, d *tensor.Device, attention Attention, start, count int) []float32 {
	part := func(values []float32, heads int) tensor.Tensor {
		return d.FromFloats(values, len(values)).Reshape(-1, heads, headSize).Narrow(0, start, count).To(dtype)
	}
	return attention.Attend(0, part(x.q, heads), part(x.k, kvHeads), part(x.v, kvHeads)).Floats()
}

// byDefinition works out attention for tokens that each see the listed ones.
func (x tokens) byDefinition(sees [][]int) []float32 {
	var out []float32
	for query, keys := range sees {
		for head := range heads {
			var mixed [headSize]float64
			total := 0.0
			for _, key := range keys {
				at, score := (key*kvHeads+head/(heads/kvHeads))*headSize, 0.0
				for i := range headSize {
					score += float64(x.q[(query*heads+head)*headSize+i] * x.k[at+i])
				}
				weight := math.Exp(score / math.Sqrt(headSize))
				total += weight
				for i := range mixed {
					mixed[i] += weight * float64(x.v[at+i])
				}
			}
			for _, value := range mixed {
				out = append(out, float32(value/total))
			}
		}
	}
	return out
}

func onDevice(t *testing.T, job func(*tensor.Device)) {
	t.Helper()
	d := testkit.Must(tensor.Open("auto"))
	defer d.Close()
	testkit.Check(d.Run(func() { job(d) }))
}

func TestForestTokensSeeOnlyTheirAncestors(t *testing.T) {
	trees := []Tree{
		{Depths: []int{0, 1, 2, 3, 2, 1}, Ends: []int{6, 5, 4, 4, 5, 6}},
		{Depths: []int{0, 1}, Ends: []int{2, 2}},
	}
	sees := [][]int{{0}, {0, 1}, {0, 1, 2}, {0, 1, 2, 3}, {0, 1, 4}, {0, 5}, {6}, {6, 7}}
	x := drawTokens(len(sees))
	onDevice(t, func(d *tensor.Device) {
		forest := NewForest(d, tensor.Float32, headSize, trees)
		testkit.Near(t, "attention", x.attend(d, forest, 0, len(sees)), x.byDefinition(sees), 1e-5)
		if !d.IsCPU() {
			testkit.Near(t, "flash attention", x.attendIn(tensor.Float16, d, chainsOf(trees).on(d), 0, len(sees)), x.byDefinition(sees), 1e-2)
		}
	})
	var inChains [][]int
	c := chainsOf(trees)
	for run, end := range c.queryEnds[1:] {
		for query := c.queryEnds[run]; query < end; query++ {
			inChains = append(inChains, c.keys[c.keyEnds[run]:c.keyEnds[run+1]-(end-1-query)])
		}
	}
	if diff := cmp.Diff(sees, inChains); diff != "" {
		t.Error(diff)
	}
}

func TestATidiedCacheAttendsAsBefore(t *testing.T) {
	branches := slices.Concat([]int{Trunk, Trunk, 1}, slices.Repeat([]int{0}, 70), []int{1, 2})
	last := len(branches)
	x, sees := drawTokens(last+1), slices.Repeat([][]int{{0}}, last)
	want := x.byDefinition(append(sees, []int{0, 1, 2, last - 2, last}))[last*heads*headSize:]
	onDevice(t, func(d *tensor.Device) {
		cache := NewKVCache(d, tensor.Float32, CacheShape{1, heads, kvHeads, headSize})
		defer cache.Free()
		x.attend(d, cache.Branch(branches), 0, last)
		cache.Forget(0, 70)
		if cache.Tidy(); cache.Len() != 5 {
			t.Errorf("it holds %d tokens", cache.Len())
		}
		testkit.Near(t, "attention", x.attend(d, cache.Branch([]int{1}), last, 1), want, 1e-5)
	})
}

func TestCacheGivesAFullPassInAnyPieces(t *testing.T) {
	all := []int{0, 1, 2, 3, 4, 5, 6}
	var sees [][]int
	for i := range all {
		sees = append(sees, all[:i+1])
	}
	x := drawTokens(len(all))
	for _, pieces := range [][]int{{7}, {4, 1, 1, 1}, {1, 3, 1, 2}} {
		onDevice(t, func(d *tensor.Device) {
			cache := NewKVCache(d, tensor.Float32, CacheShape{1, heads, kvHeads, headSize})
			var got []float32
			for _, count := range pieces {
				start := cache.Len()
				got = append(got, x.attend(d, cache.Append(count), start, count)...)
			}
			testkit.Near(t, "attention", got, x.byDefinition(sees), 1e-5)
		})
	}
}

func TestBranchesSeeTheTrunkAndThemselves(t *testing.T) {
	sees := [][]int{{0}, {0, 1}, {0, 1, 2}, {0, 1, 3}, {0, 1, 3, 4}, {0, 1, 2, 5}, {0, 1, 2, 5, 6}}
	x := drawTokens(len(sees))
	onDevice(t, func(d *tensor.Device) {
		cache := NewKVCache(d, tensor.Float32, CacheShape{1, heads, kvHeads, headSize})
		got := x.attend(d, cache.Append(2), 0, 2)
		for _, branches := range [][]int{{0, 1}, {1}, {0, 0}} {
			start := cache.Len()
			got = append(got, x.attend(d, cache.Branch(branches), start, len(branches))...)
		}
		testkit.Near(t, "attention", got, x.byDefinition(sees), 1e-5)
	})
}

func TestRotaryTellsFarPositionsApartInBFloat16(t *testing.T) {
	onDevice(t, func(d *tensor.Device) {
		x := d.FromFloats([]float32{1, 0, 1, 0}, 2, 1, 2).To(tensor.BFloat16)
		got := NewRotary(2, 10000).At(d, []Position{{256}, {257}}, tensor.BFloat16).Apply(x).Floats()
		want := []float32{float32(math.Cos(256)), float32(math.Sin(256)), float32(math.Cos(257)), float32(math.Sin(257))}
		testkit.Near(t, "rotation", got, want, 1.0/256)
	})
}
