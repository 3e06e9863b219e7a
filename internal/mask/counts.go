package mask

import (
	"errors"
	"fmt"
)

// A compressed RLE spells each number in two's complement, low digits first, one digit a character
// from '0' on. After the first three, a number is the difference from the run before last.
const (
	digitBits = 5
	digitMask = 1<<digitBits - 1
	signBit   = 1 << (digitBits - 1)
	moreBit   = 1 << digitBits // another digit follows
	plainRuns = 3
	maxDigits = 7 // enough for any 32-bit length
)

func spellCounts(runs []int) string {
	text := make([]byte, 0, 2*len(runs))
	for i, value := range runs {
		if i >= plainRuns {
			value -= runs[i-2]
		}
		for ; value < -signBit || value >= signBit; value >>= digitBits {
			text = append(text, '0'+byte(value&digitMask|moreBit))
		}
		text = append(text, '0'+byte(value&digitMask))
	}
	return string(text)
}

func parseCounts(text string) ([]int, error) {
	runs := make([]int, 0, len(text))
	value, digits := 0, 0
	for at, character := range text {
		code := int(character - '0')
		if code < 0 || code > digitMask|moreBit {
			return nil, fmt.Errorf("the counts have the character %q at byte %d, where only '0' to 'o' can be", character, at)
		}
		value |= (code & digitMask) << (digits * digitBits)
		if digits++; digits > maxDigits {
			return nil, fmt.Errorf("run %d is too long for any mask", len(runs))
		}
		if code&moreBit != 0 {
			continue
		}
		if code&signBit != 0 {
			value -= 1 << (digits * digitBits)
		}
		if len(runs) >= plainRuns {
			value += runs[len(runs)-2]
		}
		runs, value, digits = append(runs, value), 0, 0
	}
	if digits > 0 {
		return nil, errors.New("the counts end in the middle of a run")
	}
	return runs, nil
}
