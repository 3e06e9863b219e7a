// Package doctor says what Fovea can run on, and why it cannot use a GPU that the machine has.
package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Finding is a problem, which keeps a device from being used, or else a note.
type Finding struct {
	Problem bool   `json:"problem"`
	Cause   string `json:"cause"`
	Cure    string `json:"cure"`
}

func problem(cause, cure string) Finding { return Finding{true, cause, cure} }

func note(cause, cure string) Finding { return Finding{false, cause, cure} }

func (f Finding) isProblem() bool { return f.Problem }

// oldestDriver is the first that runs each major version of CUDA.
var oldestDriver = map[int]int{12: 525, 13: 580}

// Diagnose explains a machine and a libtorch, which is nil in a build that has none.
// What libtorch proves comes first: a GPU that works has no problem, whatever the version numbers suggest.
func Diagnose(m Machine, l *Libtorch) []Finding {
	var findings []Finding
	switch {
	case l != nil && l.seesGPU():
		findings = notesOnGPUs(m)
	case m.hasGPU() && m.hiddenOnPurpose():
		findings = append(findings, note(hiding(m, "every GPU"), "unset it to use one"))
	case m.hasGPU():
		return append(whyUnseen(m, l), failedDevices(m, l)...)
	case m.SMIError != "":
		findings = append(findings, note("nvidia-smi fails ("+m.SMIError+"), and no GPU is on the PCI bus", "check the driver if there should be one"))
	}
	if l == nil {
		findings = append(findings, note(noLibtorch, "run 'make build' to train and run models"))
	}
	return append(findings, failedDevices(m, l)...)
}

// Warning returns the first problem in one line, or "" if there is none.
func Warning(findings []Finding) string {
	i := slices.IndexFunc(findings, Finding.isProblem)
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("Warning: this machine has an NVIDIA GPU that Fovea cannot use: %s. Run 'fovea doctor' for the cure.", findings[i].Cause)
}

const noLibtorch = "this build of fovea has no libtorch"

// whyUnseen lists everything that keeps libtorch from seeing the machine's GPUs, so that one round of cures is enough.
func whyUnseen(m Machine, l *Libtorch) (findings []Finding) {
	found := func(cause, cure string) { findings = append(findings, problem(cause, cure)) }
	switch {
	case m.GPUs != nil:
	case m.Container && !m.DeviceFiles:
		found("the host has a GPU, and this container was not given it",
			"start it with 'docker run --gpus all' or 'apptainer run --nv', or set CUDA_VISIBLE_DEVICES=-1 to stay on the CPU")
	case strings.Contains(m.SMIError, "version mismatch"):
		found("nvidia-smi fails: "+m.SMIError, "reboot, since the driver was updated after it was loaded")
	case m.SMIError != "":
		found("nvidia-smi fails: "+m.SMIError, "reboot, or reinstall the driver; under a job scheduler, ask for a GPU")
	case !m.DeviceFiles:
		found("no NVIDIA driver is loaded", fmt.Sprintf("install driver %d or later, and reboot", oldestDriver[13]))
	}
	if m.GPUs != nil && m.visible() == nil {
		found(hiding(m, "every GPU"), "unset it, or give it indices that nvidia-smi lists")
	}
	switch {
	case l == nil:
		found(noLibtorch, rebuild(m))
	case l.CUDA == "":
		found("libtorch "+l.Version+" is built for the CPU only", rebuild(m))
	case m.Driver != "" && major(m.Driver) < oldestDriver[major(l.CUDA)]:
		needed := oldestDriver[major(l.CUDA)]
		cure := fmt.Sprintf("update the driver to %d or later", needed)
		if major(m.Driver) >= oldestDriver[12] {
			cure += ", or " + rebuild(m)
		}
		found(fmt.Sprintf("driver %s is too old for CUDA %s", m.Driver, l.CUDA), cure)
	case findings == nil:
		found(strings.TrimSuffix("CUDA does not start: "+l.CUDAError, ": "),
			"check that libcuda.so.1 is the driver's own and /dev/nvidia* can be opened, and else reboot")
	}
	return findings
}

// rebuild says how to get the libtorch that suits the driver and the cards.
func rebuild(m Machine) string {
	const oldestCardOfCUDA13 = 75
	driver, cuda := cmp.Or(major(m.Driver), oldestDriver[13]), 13
	if driver < oldestDriver[13] || slices.ContainsFunc(m.visible(), func(gpu GPU) bool { return gpu.olderThan(oldestCardOfCUDA13) }) {
		cuda = 12
	}
	cure := fmt.Sprintf("run 'make build CUDA=%d' with LIBTORCH unset", cuda)
	if driver < oldestDriver[12] {
		return fmt.Sprintf("update the driver to %d or later, and %s", oldestDriver[12], cure)
	}
	return cure
}

// failedDevices reports each device that libtorch sees and cannot compute on.
func failedDevices(m Machine, l *Libtorch) (findings []Finding) {
	if l == nil {
		return nil
	}
	cards := m.visible()
	unsupported := slices.IndexFunc(cards, func(gpu GPU) bool { return !l.hasKernels(gpu) })
	for _, d := range l.Devices {
		failure := d.Name + " fails: " + d.Error
		switch {
		case d.Error == "":
		case d.Name == "cpu":
			findings = append(findings, problem(failure, "delete the libtorch that 'make build' installed, and build again"))
		case unsupported >= 0:
			card := cards[unsupported]
			findings = append(findings, problem(
				fmt.Sprintf("%s fails, as libtorch has no kernels for the %s, of compute capability %s", d.Name, card.Name, card.Capability),
				"set LIBTORCH to a build that has them and run 'make build', or hide the card with CUDA_VISIBLE_DEVICES"))
		default:
			findings = append(findings, problem(failure, "see with nvidia-smi whether another process holds the GPU or its memory, and else reboot"))
		}
	}
	return findings
}

func notesOnGPUs(m Machine) (findings []Finding) {
	const oldestCardWithBFloat16 = 80
	if m.SMIError != "" {
		findings = append(findings, note("nvidia-smi fails: "+m.SMIError, "give 'make build' CUDA=12 or CUDA=13, since it cannot ask the driver"))
	}
	if hidden := len(m.GPUs) - len(m.visible()); hidden > 0 {
		findings = append(findings, note(hiding(m, fmt.Sprintf("%d of %d GPUs", hidden, len(m.GPUs))), "unset it to use them all"))
	}
	if i := slices.IndexFunc(m.visible(), func(gpu GPU) bool { return gpu.olderThan(oldestCardWithBFloat16) }); i >= 0 {
		findings = append(findings, note("the "+m.visible()[i].Name+" only emulates bfloat16", "give --dtype float16, which is faster there"))
	}
	return findings
}

func hiding(m Machine, what string) string {
	return fmt.Sprintf("CUDA_VISIBLE_DEVICES=%q hides %s", *m.Visible, what)
}
