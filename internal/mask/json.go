package mask

import (
	"encoding/json"
	"errors"
	"math"
)

var errNotRLE = errors.New(`an RLE is {"size": [height, width], "counts": a string or a list}, and its numbers are whole`)

// MarshalJSON writes {"size": [height, width], "counts": "..."}.
func (m Mask) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Size   [2]int `json:"size"`
		Counts string `json:"counts"`
	}{[2]int{m.Height, m.Width}, m.Counts})
}

// UnmarshalJSON reads a compressed or an uncompressed RLE. It refuses one that fails [Mask.Check],
// other than the zero Mask.
func (m *Mask) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var rle struct {
		Size   []whole         `json:"size"`
		Counts json.RawMessage `json:"counts"`
	}
	if json.Unmarshal(data, &rle) != nil || len(rle.Size) != 2 {
		return errNotRLE
	}
	read, err := fromCounts(rle.Counts, int(rle.Size[0]), int(rle.Size[1]))
	if err == nil {
		*m = read
	}
	return err
}

func fromCounts(counts json.RawMessage, height, width int) (Mask, error) {
	m := Mask{Height: height, Width: width}
	if json.Unmarshal(counts, &m.Counts) == nil {
		if m == (Mask{}) {
			return m, nil
		}
		return m, m.Check()
	}
	var lengths []whole
	if json.Unmarshal(counts, &lengths) != nil {
		return Mask{}, errNotRLE
	}
	runs := make([]int, len(lengths))
	for i, length := range lengths {
		runs[i] = int(length)
	}
	return FromRuns(runs, height, width)
}

// whole is an integer, which labelling tools also write as 7.0 or "7".
type whole int

func (w *whole) UnmarshalJSON(data []byte) error {
	var number json.Number
	if err := json.Unmarshal(data, &number); err != nil {
		return err
	}
	value, err := number.Float64()
	if err != nil || value != math.Trunc(value) || math.Abs(value) > 1<<53 {
		return errNotRLE
	}
	*w = whole(value)
	return nil
}
