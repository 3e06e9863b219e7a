package source

import "fmt"

// Reason is a class of problem. A dataset's manifest counts rejected records by it.
type Reason string

// The reasons to reject a record.
const (
	Malformed       Reason = "malformed record"
	RepeatedID      Reason = "repeated id"
	UnknownImage    Reason = "unknown image"
	UnknownCategory Reason = "unknown category"
	BadBox          Reason = "bad box"
	BadTurns        Reason = "bad turns"
	EmptyMessage    Reason = "empty message"
	MarkerMismatch  Reason = "image marker mismatch"
	OutsideFolder   Reason = "image outside the folder"
	MissingImage    Reason = "missing image"
	AmbiguousImage  Reason = "ambiguous image name"
	UnreadableImage Reason = "unreadable image"
	SizeMismatch    Reason = "image size mismatch"
)

// Problem is a record that cannot be used.
type Problem struct {
	Origin
	Reason Reason
	Detail string
}

func (p Problem) String() string {
	return fmt.Sprintf("%s: %s: %s: %s", p.File, p.Record, p.Reason, p.Detail)
}

// Reject returns a problem with the record at this origin.
func (o Origin) Reject(reason Reason, format string, args ...any) *Problem {
	return &Problem{Origin: o, Reason: reason, Detail: fmt.Sprintf(format, args...)}
}
