package eval

// The files of a run's folder.
const (
	RecordFile = "run.json"
	// PredictionFiles matches those of its shards. A kill may leave the last line of one torn.
	PredictionFiles = "predictions*.jsonl"
	ScoreFile       = "score.json" // a [Result], once every question is answered and scored
)

// RecordVersion is the version of the run folders that this build writes.
const RecordVersion = 1

// Source says where a benchmark's files are.
type Source struct {
	References []string `json:"references"`      // files or folders of questions and labels
	Images     string   `json:"images,omitzero"` // the folder of the images, unless they are in or beside those
	Split      string   `json:"split,omitzero"`  // where the files hold several
	Limit      int      `json:"limit,omitzero"`  // keeps only the first questions
}

// Record says what a run answered, and how.
type Record struct {
	Version   int    `json:"format_version"`
	Benchmark string `json:"benchmark"`
	Source    Source `json:"source"`
	// Questions is a digest of their ids and prompts.
	Questions string `json:"questions"`
	// Pictures has digests of a few questions' images, by id.
	Pictures map[string]string `json:"pictures,omitempty"`
	Method   string            `json:"method"` // direct, fast or cofft
	Model    string            `json:"model"`
	Adapters []string          `json:"adapters"`
	// Weights is a digest of the base and the adapters.
	Weights string `json:"weights"`
	// Settings are the flags that change answers and were given, such as "system": "2" or "without": "seg,clues".
	Settings map[string]string `json:"settings"`
}
