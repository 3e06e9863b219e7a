package geom

import "slices"

// MatchedIoU pairs wanted and given boxes, the best pair first, and returns the mean IoU. Boxes without a partner score 0.
func MatchedIoU(wanted, given []Box) float64 {
	sum, count := 0.0, max(len(wanted), len(given), 1)
	for wanted, given = slices.Clone(wanted), slices.Clone(given); len(wanted) > 0 && len(given) > 0; {
		w, g := 0, 0
		for i := range wanted {
			for j := range given {
				if wanted[i].IoU(given[j]) > wanted[w].IoU(given[g]) {
					w, g = i, j
				}
			}
		}
		sum += wanted[w].IoU(given[g])
		wanted, given = slices.Delete(wanted, w, w+1), slices.Delete(given, g, g+1)
	}
	return sum / float64(count)
}
