package train

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"os"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/problems"
)

// dataSettings are the keys of [Stage.Data].
type dataSettings struct {
	Sources       []string `yaml:"sources"`
	Images        string   `yaml:"images"`
	Rows          int      `yaml:"rows"`
	ValShare      float64  `yaml:"val_share"`
	Seed          uint64   `yaml:"seed"`
	EncoderSize   int      `yaml:"encoder_size"`
	RegionSize    float64  `yaml:"region_size"`
	BoxStep       float64  `yaml:"box_step"`
	EvidenceShare float64  `yaml:"evidence_share"`
	IndirectShare float64  `yaml:"indirect_share"`
	SkipInvalid   bool     `yaml:"skip_invalid"`
	Exclude       []string `yaml:"exclude,omitempty"`
}

func (j *job) stampFile() string { return j.dataset + ".yaml" }

// compareData finds whether the job's dataset is there, made from the same files and settings.
// It refuses to replace one that a run has trained on.
func (j *job) compareData() (err error) {
	stamp := struct {
		Settings dataSettings `yaml:",inline"`
		Sums     []string     `yaml:"source_sha256"`
	}{Settings: j.data}
	for _, text := range j.data.Sources {
		spec, err := source.ParseSpec(text)
		if err != nil {
			return err
		}
		sum, err := spec.Digest()
		if err != nil {
			return err
		}
		j.sources, stamp.Sums = append(j.sources, spec), append(stamp.Sums, hex.EncodeToString(sum))
	}
	if j.stamp, err = yaml.Marshal(stamp); err != nil {
		return err
	}
	earlier, unread := os.ReadFile(j.stampFile())
	changed, damaged := differences(earlier, j.stamp)
	_, absent := dataset.Open(j.dataset)
	j.built = cmp.Or(unread, damaged, absent) == nil && changed == nil
	if run := (&runDir{dir: j.config.Out}); run.hasSaved() {
		return problems.Report(run.dir+" was trained on other data, so remove it, choose another out or restore the settings", changed)
	}
	return nil
}

func (j *job) build(ctx context.Context, log io.Writer) error {
	if j.built {
		fmt.Fprintf(log, "The data in %s is already built.\n", j.dataset)
		return nil
	}
	if err := os.RemoveAll(j.stampFile()); err != nil {
		return err
	}
	d := j.data
	built, err := j.write(ctx, dataset.Options{
		Sources: j.sources, Images: d.Images, Out: j.dataset, ValShare: d.ValShare, Seed: d.Seed, SkipInvalid: d.SkipInvalid, Log: log,
		Exclude: d.Exclude,
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(log, "Wrote %d rows to %s.\n", built.Manifest.Rows(), j.dataset)
	return renameio.WriteFile(j.stampFile(), j.stamp, 0o666)
}

func (j *job) write(ctx context.Context, options dataset.Options) (*dataset.Dataset, error) {
	d := j.data
	questions := dataset.SwitchOptions{
		Options: options, Rows: d.Rows, EncoderSize: d.EncoderSize, EvidenceShare: d.EvidenceShare, IndirectShare: d.IndirectShare,
	}
	switch j.config.Role {
	case Switch:
		return dataset.BuildSwitch(ctx, questions)
	case Proposal:
		return dataset.BuildProposal(ctx, dataset.ProposalOptions{
			Options: options, Rows: d.Rows, EncoderSize: d.EncoderSize, RegionSize: d.RegionSize, BoxStep: d.BoxStep,
		})
	case Seg:
		return dataset.BuildSeg(ctx, dataset.SegOptions{Options: options, Rows: d.Rows, EncoderSize: d.EncoderSize, RegionSize: d.RegionSize})
	}
	return dataset.BuildDirect(ctx, questions)
}
