package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// Report is all that 'fovea doctor' says.
type Report struct {
	Fovea    string    `json:"fovea"`
	Go       string    `json:"go"`
	Libtorch *Libtorch `json:"libtorch"` // nil in a build that has none
	CPU      CPU       `json:"cpu"`
	Machine
	Auto     *Device   `json:"auto"` // the device that "auto" picks
	Caches   []Cache   `json:"caches"`
	Findings []Finding `json:"findings"`
	OK       bool      `json:"ok"` // no finding is a problem
}

// CPU is the processor, within any quota.
type CPU struct {
	Threads  int  `json:"threads"`
	BFloat16 bool `json:"bfloat16"` // it multiplies them natively
}

// Cache is a folder that grows with use. It need not exist yet.
type Cache struct {
	Name   string `json:"name"`
	Folder string `json:"folder"`
	Free   uint64 `json:"free_bytes"`
	Error  string `json:"error,omitzero"`
}

// NewCache measures the disk of the folder that locate returns.
func NewCache(name string, locate func() (string, error)) Cache {
	folder, err := locate()
	if err != nil {
		return Cache{Name: name, Error: err.Error()}
	}
	var disk unix.Statfs_t
	for dir := folder; unix.Statfs(dir, &disk) != nil && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
	}
	return Cache{Name: name, Folder: folder, Free: disk.Bavail * uint64(disk.Bsize)}
}

// Examine surveys this machine, and diagnoses it with a libtorch.
func Examine(ctx context.Context, l *Libtorch, caches ...Cache) Report {
	r := Report{
		Go: runtime.Version(), Libtorch: l, Machine: Survey(ctx), Caches: caches,
		CPU: CPU{runtime.GOMAXPROCS(0), cpu.X86.HasAVX512BF16},
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		r.Fovea = build.Main.Version
	}
	if l != nil {
		r.Auto = &l.Devices[min(1, len(l.Devices)-1)]
	}
	findings := Diagnose(r.Machine, l)
	r.GPUs, r.Findings = append([]GPU{}, r.GPUs...), append([]Finding{}, findings...) // lists in JSON, even when empty
	r.OK = !slices.ContainsFunc(findings, Finding.isProblem)
	return r
}

// Write prints the report for people.
func (r Report) Write(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name string, facts ...string) {
		fmt.Fprintf(table, "%s\t%s\n", name, strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), ", "))
	}
	row("Fovea", r.Fovea, "built with "+r.Go)
	l := r.Libtorch
	if l == nil {
		row("libtorch", "none, so this build runs no model")
	} else {
		row("libtorch", l.Version+" in "+l.Folder)
		row("Its build", either(l.CUDA == "", "CPU only", "CUDA "+l.CUDA), strings.Join(l.Architectures, " "),
			"BLAS "+l.BLAS, either(l.Gloo, "Gloo", "no Gloo"), either(l.NCCL, "NCCL", "no NCCL"))
	}
	row("CPU", english.Plural(r.CPU.Threads, "thread", ""), either(r.CPU.BFloat16, "with", "without")+" native bfloat16")
	for _, gpu := range r.GPUs {
		row(fmt.Sprint("GPU ", gpu.Index), gpu.Name, either(gpu.Memory > 0, humanize.IBytes(gpu.Memory), ""),
			either(gpu.Capability != "", "compute capability "+gpu.Capability, ""))
	}
	if len(r.GPUs) == 0 {
		row("GPU", either(r.OnBus, "on the PCI bus, and not listed by nvidia-smi", "none listed by nvidia-smi"))
	} else {
		row("Driver", r.Driver)
	}
	if l != nil {
		for _, d := range l.Devices {
			row("Device "+d.Name, either(d.Error == "", "a matrix product and attention are right in "+d.DType, "fails in "+d.DType+": "+d.Error),
				either(d.Threads > 0, "on "+english.Plural(d.Threads, "thread", ""), ""))
		}
		row("auto picks", r.Auto.Name+" in "+r.Auto.DType)
	}
	for _, c := range r.Caches {
		row(c.Name+" cache", cmp.Or(c.Error, c.Folder+", "+humanize.Bytes(c.Free)+" free"))
	}
	for _, f := range r.Findings {
		fmt.Fprintf(table, "\n%s: %s.\n  Cure: %s.\n", either(f.Problem, "Problem", "Note"), strings.TrimSuffix(f.Cause, "."), f.Cure)
	}
	return table.Flush()
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
