package train

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"go.yaml.in/yaml/v3"

	"github.com/fovea-vlm/fovea/dataset"
	"github.com/fovea-vlm/fovea/dataset/source"
	"github.com/fovea-vlm/fovea/internal/adapter"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/staging"
)

// Plan is all of FAST's training: three datasets from one set of annotated images, and an adapter on each.
type Plan struct {
	Model string `yaml:"model"`
	// Out gets data/, runs/ and adapters/, each with a folder for each role.
	Out string `yaml:"out"`
	// The plan's own Stage holds what the others share.
	Stage    `yaml:",inline"`
	Switch   Stage `yaml:"switch"`
	Proposal Stage `yaml:"proposal"`
	Seg      Stage `yaml:"seg"`
	// Direct, if present, also trains the control: an adapter that answers the switch's questions outright.
	Direct *Stage `yaml:"direct"`
}

// Stage overrides the defaults of a dataset and of a run. Train takes the keys of [Config], and its
// data lists datasets to mix with the one that is built.
type Stage struct {
	Data  map[string]any `yaml:"data"`
	Train map[string]any `yaml:"train"`
}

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
}

// A job is one stage of a plan, with all its settings resolved.
type job struct {
	name               string
	data               dataSettings
	config             Config
	dataset, published string // folders
}

const control = "direct"

// ReadPlan reads a YAML file. An unknown key is an error.
func ReadPlan(path string) (Plan, error) {
	var plan Plan
	return plan, readYAML(path, &plan)
}

// Run builds the datasets and then trains the adapters, and returns the folder that holds them.
// It skips the datasets and the runs that are finished, and resumes one that was stopped.
// Finished is called after each run, and may be nil.
func (p Plan) Run(ctx context.Context, log io.Writer, finished func(name string, result Result)) (string, error) {
	log = cmp.Or(log, io.Discard)
	jobs, err := p.resolve(ctx, log)
	if err != nil {
		return "", err
	}
	for _, j := range jobs {
		if err := j.build(ctx, log); err != nil {
			return "", fmt.Errorf("the %s data: %w", j.name, err)
		}
	}
	for _, j := range jobs {
		result, err := Run(ctx, j.config, log)
		if err == nil {
			err = staging.WriteDir(j.published, func(dir string) error { return os.CopyFS(dir, os.DirFS(result.Adapter)) })
		}
		if err != nil {
			return "", fmt.Errorf("the %s adapter: %w", j.name, err)
		}
		if result.Adapter = j.published; finished != nil {
			finished(j.name, result)
		}
	}
	return filepath.Join(p.Out, "adapters"), nil
}

// resolve checks every stage's settings, so that a mistake in the last costs no training.
func (p Plan) resolve(ctx context.Context, log io.Writer) (jobs []job, err error) {
	if p.Model == "" || p.Out == "" {
		return nil, errors.New("model and out are required")
	}
	m, err := model.Open(ctx, p.Model, log)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	add := func(name string, role Role, published string, stages ...Stage) {
		j := job{
			name: name, config: defaultsFor(role, m), dataset: filepath.Join(p.Out, "data", name), published: published,
			data: dataSettings{
				ValShare: dataset.DefaultValShare, EncoderSize: m.Preprocessor.Size,
				EvidenceShare: dataset.DefaultEvidenceShare, IndirectShare: dataset.DefaultIndirectShare,
			},
		}
		j.config.SplitImages, j.config.Out = false, filepath.Join(p.Out, "runs", name)
		if fault := j.apply(append([]Stage{p.Stage}, stages...)); fault != nil && err == nil {
			err = fmt.Errorf("the settings of %s: %w", name, fault)
		}
		jobs = append(jobs, j)
	}
	for i, role := range []Role{Switch, Proposal, Seg} {
		add(string(role), role, filepath.Join(p.Out, "adapters", string(role)), []Stage{p.Switch, p.Proposal, p.Seg}[i])
	}
	if p.Direct != nil {
		add(control, SFT, filepath.Join(p.Out, control), p.Switch, *p.Direct)
	}
	return jobs, err
}

func (j *job) apply(stages []Stage) error {
	for _, stage := range stages {
		for _, key := range []string{"model", "out", "role"} {
			if _, given := stage.Train[key]; given {
				return fmt.Errorf("the plan decides %s, so train cannot", key)
			}
		}
		if err := errors.Join(override(&j.data, stage.Data), override(&j.config, stage.Train)); err != nil {
			return err
		}
	}
	if len(j.data.Sources) == 0 || j.data.Images == "" {
		return errors.New("data needs sources, such as [coco=instances.json], and images")
	}
	j.config.Data = append([]string{j.dataset}, j.config.Data...)
	return errors.Join(j.config.check(), adapter.CheckReplaceable(j.published))
}

// build writes the job's dataset, unless it is there and was made from the same files and settings.
func (j *job) build(ctx context.Context, log io.Writer) error {
	d := j.data
	options := dataset.Options{Images: d.Images, Out: j.dataset, ValShare: d.ValShare, Seed: d.Seed, SkipInvalid: d.SkipInvalid, Log: log}
	stamp, err := yaml.Marshal(d)
	if err != nil {
		return err
	}
	for _, text := range d.Sources {
		spec, err := source.ParseSpec(text)
		if err != nil {
			return err
		}
		sum, err := hashFile(spec.Path, sha256.New())
		if err != nil {
			return err
		}
		options.Sources, stamp = append(options.Sources, spec), fmt.Appendf(stamp, "# sha256 %x\n", sum)
	}
	stampFile := j.dataset + ".yaml"
	if earlier, _ := os.ReadFile(stampFile); bytes.Equal(earlier, stamp) {
		if _, err := dataset.Open(j.dataset); err == nil {
			fmt.Fprintf(log, "The data in %s is already built.\n", j.dataset)
			return nil
		}
	}
	if err := os.RemoveAll(stampFile); err != nil {
		return err
	}
	built, err := j.write(ctx, options)
	if err != nil {
		return err
	}
	fmt.Fprintf(log, "Wrote %d rows to %s.\n", built.Manifest.Rows(), j.dataset)
	return renameio.WriteFile(stampFile, stamp, 0o666)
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
