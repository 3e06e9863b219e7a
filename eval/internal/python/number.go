// Package python reads and prints values as Python does, since the official scorers' rules depend on it. It runs no Python.
package python

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const digits = `\d+(_\d+)*`

var (
	intSyntax   = regexp.MustCompile(`^[+-]?` + digits + `$`)
	floatSyntax = regexp.MustCompile(`(?i)^([+-]?(inf|infinity|nan)|[+-]?(` + digits + `\.?|(` + digits + `)?\.` + digits + `)(e[+-]?` + digits + `)?)$`)
)

// IsInt reports whether int() takes a text.
func IsInt(text string) bool { return intSyntax.MatchString(plainDigits(text)) }

// Float is float(), and reports whether that takes the text.
func Float(text string) (float64, bool) {
	text = plainDigits(text)
	if !floatSyntax.MatchString(text) {
		return 0, false
	}
	if strings.EqualFold(text[1:], "nan") { // Go refuses its sign
		return math.NaN(), true
	}
	value, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64) // past the range it is infinite, as in Python
	return value, true
}

// plainDigits trims a text, and turns the digits of every script into ASCII ones.
func plainDigits(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsDigit(r) {
			return r
		}
		zero := r
		for unicode.IsDigit(zero - 1) {
			zero--
		}
		return '0' + (r-zero)%10
	}, strings.TrimSpace(text))
}

// Round is round(): it rounds the exact binary value, and a tie goes to the even digit.
func Round(value float64, decimals int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'f', decimals, 64), 64)
	return rounded
}

// Str is str() of a float: 2.0, 1.5, 1e+16.
func Str(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return strings.ToLower(strings.TrimPrefix(strconv.FormatFloat(value, 'f', -1, 64), "+"))
	case size >= 1e16 || 0 < size && size < 1e-4:
		return strconv.FormatFloat(value, 'e', -1, 64)
	case value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}
