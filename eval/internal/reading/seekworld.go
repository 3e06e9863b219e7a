package reading

import (
	"regexp"
	"slices"
	"strings"
)

var (
	strictPlace = regexp.MustCompile(`<answer>\$(.*?)\$</answer>`)
	loosePlace  = regexp.MustCompile(`<answer>(.*?)</answer>`)
)

// Place returns the first answer tags of a SeekWorld response, and what they hold.
// Both are the whole response if no line has a pair of tags.
func Place(response string) (tagged, place string) {
	for _, pattern := range []*regexp.Regexp{strictPlace, loosePlace} {
		if match := pattern.FindStringSubmatch(response); match != nil {
			return match[0], strings.TrimSpace(match[1])
		}
	}
	return response, response
}

// Rewarded applies the rule that SeekWorld trains with. It is no substitute for the judge: it takes Hubei for Hebei,
// and no answer without dollar signs.
func Rewarded(response, label string) bool {
	match := strictPlace.FindStringSubmatch(response)
	if match == nil {
		return false
	}
	got := strings.Split(strings.ToLower(match[1]), ",")
	wanted := strings.Split(strings.ToLower(strings.Trim(strings.TrimSpace(label), "$")), ",")
	if len(got) != 2 || len(wanted) != 2 || strings.TrimSpace(got[0]) != strings.TrimSpace(wanted[0]) {
		return false
	}
	return slices.ContainsFunc(strings.Split(wanted[1], "/"), func(alias string) bool { return pairOff(regionWords(got[1]), regionWords(alias)) })
}

// regionWords drops the words for kinds of region from the end of a name, in this order.
func regionWords(region string) []string {
	region = strings.TrimSpace(region)
	for kind := range strings.FieldsSeq("province sheng län oblast governorate city province state territory region district") {
		region = strings.TrimSuffix(region, " "+kind)
	}
	return strings.Fields(region)
}

// pairOff gives each word the first free one of the others that is within two edits.
func pairOff(words, others []string) bool {
	for _, word := range words {
		i := slices.IndexFunc(others, func(other string) bool { return distance(word, other) <= 2 })
		if i < 0 {
			return false
		}
		others = slices.Delete(others, i, i+1)
	}
	return len(words) > 0 && len(others) == 0
}
