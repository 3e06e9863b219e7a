package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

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

	// Launch, if set, stands in for [Run] where a stage has several ranks.
	Launch func(ctx context.Context, config Config) error `yaml:"-"`
}

// Stage overrides the defaults of a dataset and of a run. Train takes the keys of [Config], and its
// data lists datasets to mix with the one that is built.
type Stage struct {
	Data  map[string]any `yaml:"data"`
	Train map[string]any `yaml:"train"`
}

// A job is one stage of a plan, with all its settings resolved.
type job struct {
	name               string
	data               dataSettings
	config             Config
	dataset, published string // folders
	sources            []source.Spec
	stamp              []byte // what the dataset is made from, as YAML
	built              bool   // from just that
}

const control = "direct"

// ReadPlan reads a YAML file. An unknown key is an error.
func ReadPlan(path string) (Plan, error) {
	var plan Plan
	var keys map[string]any
	err := cmp.Or(readYAML(path, &plan), readYAML(path, &keys))
	if _, wanted := keys[control]; wanted && plan.Direct == nil { // with no value
		plan.Direct = &Stage{}
	}
	return plan, err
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
	var built []job
	for _, j := range jobs {
		switch err := j.build(ctx, log); {
		case err == nil:
			built = append(built, j)
		case j.config.Role == Seg && p.Seg.Data == nil && p.Seg.Train == nil && errors.Is(err, dataset.ErrNothingToTeach):
			fmt.Fprintln(log, "Note: the sources have no outlines, so there will be no seg adapter. FAST will answer from boxes, and cannot segment.")
		default:
			return "", fmt.Errorf("the %s data: %w", j.name, err)
		}
	}
	for _, j := range built {
		result, err := j.train(ctx, log, p.Launch)
		if err != nil {
			return "", fmt.Errorf("the %s adapter: %w", j.name, err)
		}
		if finished != nil {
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
		if err != nil {
			return
		}
		if err = j.apply(append([]Stage{p.Stage}, stages...)); err == nil {
			err = j.check(ctx, jobs, log)
		}
		if err != nil {
			err = fmt.Errorf("the settings of %s: %w", name, err)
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
		if err := errors.Join(override(&j.data, stage.Data), j.config.Override(stage.Train)); err != nil {
			return err
		}
	}
	if len(j.data.Sources) == 0 {
		return errors.New("data needs sources, such as [coco=instances.json]")
	}
	j.config.Data = append([]string{j.dataset}, j.config.Data...)
	return nil
}

// check opens all that the job needs, but for what it or the earlier jobs will make.
func (j *job) check(ctx context.Context, earlier []job, log io.Writer) error {
	t := &trainer{Config: j.config, log: log}
	defer t.close()
	mixed := j.config.Data[1:]
	for _, e := range earlier {
		if from := filepath.Clean(t.InitAdapter); from == e.published || from == e.config.Out {
			t.InitAdapter = ""
		}
		mixed = slices.DeleteFunc(slices.Clone(mixed), func(dir string) bool { return filepath.Clean(dir) == e.dataset })
	}
	for _, dir := range mixed {
		if _, err := dataset.Open(dir); err != nil {
			return err
		}
	}
	return cmp.Or(t.prepare(ctx), adapter.CheckReplaceable(j.published), j.compareData())
}

// train runs the job, and copies its adapter out unless that was done before.
func (j *job) train(ctx context.Context, log io.Writer, launch func(context.Context, Config) error) (result Result, err error) {
	_, missing := adapter.Find(j.published)
	finishedBefore := (&runDir{dir: j.config.Out}).has(adapterDir)
	if j.config.Nproc > 1 && launch != nil {
		result.Adapter, err = filepath.Join(j.config.Out, adapterDir), launch(ctx, j.config)
	} else {
		j.config.Nproc = max(j.config.Nproc, 1) // the plan's datasets are built by one process
		result, err = Run(ctx, j.config, log)
	}
	if err == nil && (missing != nil || !finishedBefore) {
		err = staging.WriteDir(j.published, func(dir string) error { return os.CopyFS(dir, os.DirFS(result.Adapter)) })
	}
	result.Adapter = j.published
	return result, err
}
