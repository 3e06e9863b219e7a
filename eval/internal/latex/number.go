package latex

import (
	"math"
	"math/big"

	"github.com/fovea-vlm/fovea/eval/internal/python"
)

// maxBits bounds a whole number, and with it the time of every operation.
const maxBits = 1 << 14

// Number is a Python int or float. What is not a real number within bounds is NaN, and makes NaN of all that uses it.
type Number struct {
	whole *big.Int // nil for a float
	real  float64
}

var undefined = Number{real: math.NaN()}

func integer(n int64) Number { return whole(big.NewInt(n)) }

func whole(n *big.Int) Number {
	if n.BitLen() > maxBits {
		return undefined
	}
	value, _ := n.Float64()
	return Number{n, value}
}

func float(x float64) Number {
	if math.IsInf(x, 0) {
		return undefined
	}
	return Number{real: x}
}

func (a Number) defined() bool { return !math.IsNaN(a.real) }

// Round rounds a float as Python does.
func (a Number) Round(decimals int) Number {
	if a.whole != nil {
		return a
	}
	return float(python.Round(a.real, decimals))
}

// Equal compares by value, so 2 equals 2.0.
func (a Number) Equal(b Number) bool { return a.compare(b) == 0 }

// String prints as Python does, so 2 differs from 2.0.
func (a Number) String() string {
	if a.whole != nil {
		return a.whole.String()
	}
	return python.Str(a.real)
}

func (a Number) compare(b Number) int { return a.exact().Cmp(b.exact()) }

func (a Number) exact() *big.Float {
	if a.whole != nil {
		return new(big.Float).SetInt(a.whole)
	}
	return big.NewFloat(a.real)
}

func (a Number) plus(b Number) Number {
	if a.whole != nil && b.whole != nil {
		return whole(new(big.Int).Add(a.whole, b.whole))
	}
	return float(a.real + b.real)
}

func (a Number) times(b Number) Number {
	if a.whole != nil && b.whole != nil {
		return whole(new(big.Int).Mul(a.whole, b.whole))
	}
	return float(a.real * b.real)
}

func (a Number) negated() Number { return a.times(integer(-1)) }

func (a Number) over(b Number) Number {
	if a.whole != nil && b.whole != nil && b.real != 0 {
		quotient, _ := new(big.Float).SetPrec(53).Quo(a.exact(), b.exact()).Float64()
		return float(quotient)
	}
	return float(a.real / b.real)
}

func (a Number) power(b Number) Number {
	switch {
	case !a.defined() || !b.defined():
		return undefined
	case a.whole == nil || b.whole == nil || b.real < 0:
		return float(math.Pow(a.real, b.real))
	case float64(a.whole.BitLen()-1)*b.real > maxBits:
		return undefined
	}
	return whole(new(big.Int).Exp(a.whole, b.whole, nil))
}

func (a Number) factorial() Number {
	if a.whole == nil || a.real < 0 || a.real > maxBits/8 {
		return undefined
	}
	return whole(new(big.Int).MulRange(1, a.whole.Int64()))
}

func (a Number) choose(b Number) Number {
	if a.whole == nil || b.whole == nil || min(a.real, b.real) < 0 || max(a.real, b.real) > maxBits/8 {
		return undefined
	}
	return whole(new(big.Int).Binomial(a.whole.Int64(), b.whole.Int64()))
}

func (a Number) floor() Number {
	if a.whole != nil || !a.defined() {
		return a
	}
	floor, _ := big.NewFloat(math.Floor(a.real)).Int(nil)
	return whole(floor)
}
