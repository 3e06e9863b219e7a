package dataset

// The shares that the commands use unless they are given others. In options, 0 means none.
const (
	DefaultValShare      = 0.05
	DefaultEvidenceShare = 0.3
	DefaultIndirectShare = 0.05
)

// What [Models] have unless they say otherwise.
const (
	DefaultWrittenShare = 0.2
	DefaultRequests     = 4
)
