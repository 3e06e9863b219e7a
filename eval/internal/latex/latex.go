// Package latex evaluates the arithmetic in an answer, as MathVision's scorer does by latex2sympy2 and Python.
//
// It keeps that parser's habits, because published scores rest on them: 2\frac{1}{2} is a product, 3:4 a quotient,
// 2^2^3 is 64, and what follows a full stop or an unopened bracket is ignored.
package latex

import (
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

// An expression has no value past these bounds.
const (
	maxLength = 2000 // bytes, less what is ignored
	maxDepth  = 64
)

var (
	spacing = strings.NewReplacer(`\dfrac`, `\frac`, `\tfrac`, `\frac`, `\dbinom`, `\binom`, `\tbinom`, `\binom`,
		`\displaystyle`, " ", `\qquad`, " ", `\quad`, " ", `\,`, " ", "~", " ", `\$`, `\ `, "$", " ")
	numeral    = regexp.MustCompile(`^(\d*(,\d{3})*\.\d+|\d+(,\d{3})*)(\\%)?`)
	assignment = regexp.MustCompile(`^(\s*([a-df-z]|\\(alpha|beta|gamma|delta|theta|lambda|phi|varphi|omega)|\\overline\{\w+\})(_\w|_\{\w+\})?\s*=)+`)
	// ending matches the tokens that end an expression without an error. The words are names of matrix operations.
	ending = regexp.MustCompile(`^($|[.)}\]_&]|\\([}\\]|right|rfloor|rceil|rbrace|rbrack|rvert|choose|to|end\{[pbv]?matrix\})|` +
		`tr|eig|eye|ones|zeros|rows|cols|diag|norm|rank|orth|floor|ceil|gcd|lcm|[pbv]?matrix)`)
)

var brackets = [][2]string{
	{"(", ")"}, {"{", "}"}, {"[", "]"}, {`\{`, `\}`}, {`\left(`, `\right)`}, {`\left[`, `\right]`}, {`\left\{`, `\right\}`},
}

// functions has each name before those that it starts with.
var functions = []struct {
	name           string
	apply, inverse func(float64) float64
}{
	{`\sinh`, math.Sinh, math.Asinh}, {`\cosh`, math.Cosh, math.Acosh}, {`\tanh`, math.Tanh, math.Atanh},
	{`\sin`, math.Sin, math.Asin}, {`\cos`, math.Cos, math.Acos}, {`\tan`, math.Tan, math.Atan},
	{`\arcsin`, math.Asin, nil}, {`\arccos`, math.Acos, nil}, {`\arctan`, math.Atan, nil}, {`\exp`, math.Exp, nil},
}

// Evaluate returns the value of lower-case LaTeX, and reports whether it has one.
func Evaluate(text string) (Number, bool) {
	text = spacing.Replace(text)
	text = text[len(assignment.FindString(text)):]
	p := parser{rest: text[:min(len(text), maxLength)]}
	value := p.comparison()
	tooLong := len(text) > maxLength && p.rest == ""
	return value, !p.failed && !tooLong && value.defined() && p.ended()
}

type parser struct {
	rest   string
	depth  int
	failed bool
}

// fail drops the rest of the text, so that every loop ends.
func (p *parser) fail() Number {
	p.rest, p.failed = "", true
	return undefined
}

func (p *parser) peek() string {
	p.rest = strings.TrimLeft(p.rest, " \t\r\n")
	return p.rest
}

// take consumes the first of some tokens that comes next.
func (p *parser) take(tokens ...string) bool {
	return slices.ContainsFunc(tokens, func(token string) (found bool) {
		p.rest, found = strings.CutPrefix(p.peek(), token)
		return found
	})
}

func (p *parser) ended() bool { return ending.MatchString(p.peek()) && !numeral.MatchString(p.rest) }

// comparison gives 1 for a true inequality and 0 for a false one.
func (p *parser) comparison() Number {
	left := p.sum()
	var holds []int
	switch {
	case p.take(`\leqslant`, `\leq`, `\le`, "<="):
		holds = []int{-1, 0}
	case p.take(`\geqslant`, `\geq`, `\ge`, ">="):
		holds = []int{0, 1}
	case p.take("<"):
		holds = []int{-1}
	case p.take(">"):
		holds = []int{1}
	default:
		return left
	}
	switch right := p.sum(); {
	case !left.defined() || !right.defined():
		return undefined
	case slices.Contains(holds, left.compare(right)):
		return integer(1)
	}
	return integer(0)
}

func (p *parser) sum() Number {
	for value := p.product(true); ; {
		switch {
		case p.take("+"):
			value = value.plus(p.product(true))
		case p.take("-"):
			value = value.plus(p.product(true).negated())
		default:
			return value
		}
	}
}

// product stops before a function unless it takes them, so that \sin x \cos x is a product of two.
func (p *parser) product(takesFunctions bool) Number {
	if p.depth++; p.depth > maxDepth {
		return p.fail()
	}
	defer func() { p.depth-- }()
	for value := p.term(takesFunctions); ; {
		switch {
		case p.take("*", `\times`, `\cdot`):
			value = value.times(p.term(takesFunctions))
		case p.take("/", `\div`, ":"):
			value = value.over(p.term(takesFunctions))
		default:
			return value
		}
	}
}

// term reads signs, and factors side by side. Those bind tighter than a division: 1/2\pi is 1/(2π).
func (p *parser) term(takesFunctions bool) Number {
	negative := false
	for strings.IndexAny(p.peek(), "+-") == 0 {
		negative, p.rest = negative != (p.rest[0] == '-'), p.rest[1:]
	}
	value, found := p.factor(true)
	if !found {
		return p.fail()
	}
	for next, found := p.factor(takesFunctions); found; next, found = p.factor(takesFunctions) {
		value = value.times(next)
	}
	if negative {
		return value.negated()
	}
	return value
}

func (p *parser) factor(takesFunctions bool) (Number, bool) {
	value, found := p.operand()
	if !found && takesFunctions {
		value, found = p.function()
	}
	if !found {
		return undefined, false
	}
	for p.take("^") {
		value = value.power(p.script())
	}
	for {
		switch {
		case p.take("!"):
			value = value.factorial()
		case !p.take("'"): // a transpose
			return value, true
		}
	}
}

func (p *parser) operand() (Number, bool) {
	if value, found := p.atom(); found {
		return value, true
	}
	for _, pair := range brackets {
		if p.take(pair[0]) {
			return p.until(pair[1]), true
		}
	}
	switch {
	case p.take(`\frac`):
		return p.braced().over(p.braced()), true
	case p.take(`\binom`):
		return p.braced().choose(p.braced()), true
	case p.take("e^"):
		return float(math.Exp(p.script().real)), true
	case p.take(`\lfloor`):
		return p.until(`\rfloor`).floor(), true
	}
	return undefined, false
}

func (p *parser) atom() (Number, bool) {
	if p.take(`\pi`) {
		return float(math.Pi), true
	}
	text := numeral.FindString(p.peek())
	if text == "" {
		return undefined, false
	}
	p.rest = p.rest[len(text):]
	exact, _ := new(big.Rat).SetString(strings.NewReplacer(",", "", `\%`, "e-2").Replace(text))
	if exact.IsInt() {
		return whole(exact.Num()), true
	}
	value, _ := exact.Float64()
	return float(value), true
}

func (p *parser) function() (Number, bool) {
	switch {
	case p.take(`\sqrt`):
		if p.take("[") {
			exponent := integer(1).over(p.until("]"))
			return p.braced().power(exponent), true
		}
		return float(math.Sqrt(p.braced().real)), true
	case p.take(`\log`):
		base := integer(10)
		if p.take("_") {
			base = p.script()
		}
		return float(math.Log(p.argument())).over(float(math.Log(base.real))), true
	}
	for _, f := range functions {
		if !p.take(f.name) {
			continue
		}
		exponent := integer(1)
		if p.take("^") {
			exponent = p.script()
		}
		if exponent.real == -1 && f.inverse != nil {
			return float(f.inverse(p.argument())), true
		}
		return float(f.apply(p.argument())).power(exponent), true
	}
	return undefined, false
}

func (p *parser) argument() float64 {
	if p.take("(") {
		return p.until(")").real
	}
	return p.product(false).real
}

// script reads what follows ^ or _. A numeral counts whole, so 2^10 is 1024.
func (p *parser) script() Number {
	if value, found := p.atom(); found {
		return value
	}
	return p.braced()
}

func (p *parser) braced() Number {
	if !p.take("{") {
		return p.fail()
	}
	return p.until("}")
}

func (p *parser) until(closing string) Number {
	value := p.sum()
	if !p.take(closing) {
		return p.fail()
	}
	return value
}
