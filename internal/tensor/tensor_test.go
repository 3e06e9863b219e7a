package tensor

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

func openCPU(t *testing.T) *Device { return openNamed(t, "cpu") }

func openNamed(t *testing.T, name string) *Device {
	d := testkit.Must(Open(name))
	t.Cleanup(d.Close)
	return d
}

func TestFailuresBecomeErrorsAndFreeTheJob(t *testing.T) {
	d := openNamed(t, "auto")
	for phrase, job := range map[string]func(){
		"must match the size": func() { d.Zeros(Float32, 2).Add(d.Zeros(Float32, 3)) },
		"aten::linear":        func() { d.Zeros(Float32, 2, 3).Linear(d.Zeros(Float32, 4, 5), Tensor{}) },
		"does not require":    func() { d.Zeros(Float32, 1).Backward() },
		"needs 8 bytes":       func() { d.Load(StoreBytes([]byte{1}, Float32, 2), Float32) },
		"no operator":         func() { d.Zeros(Float32, 1).apply(named("aten::no_such_thing")) },
		"stop here":           func() { d.Zeros(Float32, 1); Check(errors.New("stop here")) },
		"internal error":      func() { d.Zeros(Float32, 1).Size(3) },
	} {
		testkit.Mentions(t, d.Run(job), phrase)
		if d.Live() != 0 {
			t.Errorf("%s: %d tensors outlive the job", phrase, d.Live())
		}
	}
	testkit.Check(d.Run(func() {
		if got := d.FromInts([]int{1, 2}).Sum().Item(); got != 3 {
			t.Errorf("after the failures, 1 + 2 = %v", got)
		}
	}))
}

func TestScopesKeepOnlyResults(t *testing.T) {
	d := openCPU(t)
	testkit.Check(d.Run(func() {
		x := d.Compute(func() Tensor { return d.FromFloats([]float32{1, 2}, 2).Scale(2).Scale(0.5) })
		d.Scope(func() { x.Add(x).Cos() })
		most := 0
		y := Chain(x, 50, func(_ int, x Tensor) Tensor {
			most = max(most, d.Live())
			return x.Add(x).Scale(0.5).Add(d.FromFloats([]float32{1, 0}, 2))
		})
		if d.Live() != 2 || most > 2 || !slices.Equal(y.Floats(), []float32{51, 2}) {
			t.Errorf("got %v, with %d tensors live and %d between steps", y.Floats(), d.Live(), most)
		}
	}))
}

func TestReadingFollowsStrides(t *testing.T) {
	d := openNamed(t, "auto")
	testkit.Check(d.Run(func() {
		x := d.FromFloats([]float32{1, 2, 3, 4, 5, 6}, 2, 3).Transpose(0, 1)
		back := d.Load(x.To(BFloat16).Store(), Float32)
		if want := []float32{1, 4, 2, 5, 3, 6}; !slices.Equal(x.Floats(), want) || !slices.Equal(back.Floats(), want) {
			t.Errorf("got %v and %v, want %v", x.Floats(), back.Floats(), want)
		}
	}))
}

func randomValues(count int) []float32 {
	random := rand.New(rand.NewPCG(uint64(count), 0))
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

func TestEveryMatrixLayoutGivesThePlainProduct(t *testing.T) {
	const in, out = 40, 24
	d := openCPU(t) // a GPU has only the plain layout
	for name, c := range map[string]struct {
		stored    DType
		gain      float64
		dtype     DType
		tolerance float64
	}{
		"float32 weights":        {Float32, 1, Float32, 1e-5},
		"bfloat16 weights":       {BFloat16, 1, Float32, 1e-5},
		"float16 weights":        {Float16, 1, Float32, 1e-5},
		"weights beyond float16": {BFloat16, 1e6, Float32, 1e-5},
		"arithmetic in bfloat16": {BFloat16, 1, BFloat16, 0.13}, // one unit in the last place of the largest outputs
	} {
		for _, use := range []Use{Training, Encoding, EncodingUnpacked, Decoding} {
			testkit.Check(d.Run(func() {
				weight := d.FromFloats(randomValues(out*in), out, in).Scale(c.gain).To(c.stored)
				bias := d.FromFloats(randomValues(out), out).To(c.stored)
				m, released := &Matrix{Weight: weight.Store(), Bias: bias.Store(), Use: use}, 0
				d.LoadMatrices([]*Matrix{m}, c.dtype, func(Stored) { released++ })
				for _, rows := range []int{1, 19} {
					x := d.FromFloats(randomValues(rows*in), rows, in).To(c.dtype)
					want := x.To(Float64).Linear(weight.To(Float64), bias.To(Float64))
					testkit.Near(t, name, m.Apply(x).Floats(), want.Floats(), c.tolerance*c.gain)
					if use == Training {
						got, outer := d.Zeros(c.dtype, rows, in), d.FromFloats(randomValues(rows*out), rows, out).To(c.dtype)
						d.WithGrad(func() { m.Apply(x.Leaf(got)).BackwardFrom(outer) })
						testkit.Near(t, name+", backward", got.Floats(), outer.To(Float64).MatMul(weight.To(Float64)).Floats(), c.tolerance*c.gain)
					}
				}
				if released != 1 {
					t.Errorf("%s: released %d times", name, released)
				}
			}))
		}
	}
}

func TestInt8WeightsAreWithinHalfAStepOfTheirRows(t *testing.T) {
	const out = 6
	d := openNamed(t, "auto")
	for _, in := range []int{32, 40, 64} { // the first has rows few and even enough for a CPU's kernel
		values := randomValues(out * in)
		clear(values[:in])
		testkit.Check(d.Run(func() {
			bias, identity := d.FromFloats([]float32{0, 1, 0, 0, 0, 0}, out), make([]float32, in*in)
			for i := range in {
				identity[i*in+i] = 1
			}
			m := &Matrix{Weight: StoreFloats(values, out, in), Bias: bias.Store(), Use: DecodingInt8}
			d.LoadMatrices([]*Matrix{m}, Float32, func(Stored) {})
			got := m.Apply(d.FromFloats(identity, in, in)).Add(bias.Scale(-1)).Transpose(0, 1).Floats()
			for row := range out {
				want := values[row*in:][:in]
				top := float64(max(slices.Max(want), -slices.Min(want)))
				testkit.Near(t, "a row", got[row*in:][:in], want, top*(0.5/127+1.0/256)) // and bfloat16's rounding
			}
			if m.weight.DType() != Int8 {
				t.Errorf("the weight is kept as %v", m.weight.DType())
			}
		}))
	}
}

func TestActivationsFollowTheirFormulas(t *testing.T) {
	inputs := []float32{-1e4, -30, -3, -0.5, 0, 0.25, 2, 30, 1e4}
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	d := openNamed(t, "auto")
	for name, c := range map[string]struct {
		op      func(Tensor) Tensor
		formula func(float64) float64
	}{
		"SiLU":      {Tensor.SiLU, func(x float64) float64 { return x * sigmoid(x) }},
		"QuickGELU": {Tensor.QuickGELU, func(x float64) float64 { return x * sigmoid(1.702*x) }},
		"GELU":      {Tensor.GELU, func(x float64) float64 { return x * (1 + math.Erf(x/math.Sqrt2)) / 2 }},
		"TanhGELU": {Tensor.TanhGELU, func(x float64) float64 {
			return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
		}},
	} {
		want := make([]float32, len(inputs))
		for i, x := range inputs {
			want[i] = float32(c.formula(float64(x)))
		}
		testkit.Check(d.Run(func() { testkit.Near(t, name, c.op(d.FromFloats(inputs, len(inputs))).Floats(), want, 1e-6) }))
	}
}

func TestDeviceAndDTypeNames(t *testing.T) {
	for _, c := range []struct {
		name       string
		gpus, want int
	}{{"auto", 0, host}, {"", 2, 0}, {"cpu", 2, host}, {"cuda", 1, 0}, {"cuda:1", 2, 1}} {
		if got, err := parseDevice(c.name, c.gpus); got != c.want || err != nil {
			t.Errorf("%q with %d GPUs = %d, %v", c.name, c.gpus, got, err)
		}
	}
	for name, phrase := range map[string]string{"cuda:2": "sees 2 GPUs", "cuda:-1": "unknown", "tpu": "unknown", "0": "unknown"} {
		_, err := parseDevice(name, 2)
		testkit.Mentions(t, err, phrase)
	}
	_, err := openCPU(t).ChooseDType("int8")
	testkit.Mentions(t, err, "bfloat16")
}
