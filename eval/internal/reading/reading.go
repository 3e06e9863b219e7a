// Package reading finds the answer in a response, by the rules of MathVista, M3CoT, MMStar and SeekWorld.
package reading

import "regexp"

var bracketedLetter = regexp.MustCompile(`\(([A-Za-z])\)`)

// distance counts the characters to insert, delete or replace in order to turn one text into another.
func distance(a, b string) int {
	across := []rune(b)
	costs := make([]int, len(across)+1)
	for j := range costs {
		costs[j] = j
	}
	for _, down := range a {
		diagonal := costs[0]
		costs[0]++
		for j, r := range across {
			if r != down {
				diagonal++
			}
			diagonal, costs[j+1] = costs[j+1], min(diagonal, costs[j]+1, costs[j+1]+1)
		}
	}
	return costs[len(across)]
}
