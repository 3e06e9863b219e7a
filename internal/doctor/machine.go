package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Machine is what the system says of its NVIDIA GPUs, whatever libtorch makes of them.
type Machine struct {
	GPUs     []GPU  `json:"gpus"` // that nvidia-smi lists
	Driver   string `json:"driver,omitzero"`
	SMIError string `json:"nvidia_smi_error,omitzero"` // why it failed, if it is installed
	// OnBus is true if there is a GPU on the PCI bus, which in a container is the host's.
	OnBus       bool    `json:"gpu_on_pci_bus"`
	DeviceFiles bool    `json:"device_files"` // through which programs reach the driver
	Container   bool    `json:"container"`
	Visible     *string `json:"cuda_visible_devices"` // nil if it is not set
}

// GPU is a card as nvidia-smi describes it.
type GPU struct {
	Index      int    `json:"index"`
	UUID       string `json:"uuid"`
	Name       string `json:"name"`
	Memory     uint64 `json:"memory_bytes,omitzero"`
	Capability string `json:"compute_capability,omitzero"` // such as 8.0
}

// generation is the compute capability as architectures spell it, such as 80, or 0 if that is not known.
func (g GPU) generation() int { return major(strings.ReplaceAll(g.Capability, ".", "")) }

func (g GPU) olderThan(generation int) bool { return g.generation() > 0 && g.generation() < generation }

// smiTimeout bounds nvidia-smi, which can hang on a faulty driver, and is slow on an idle machine with many GPUs.
const smiTimeout = 15 * time.Second

// Survey looks at this machine.
func Survey(ctx context.Context) Machine {
	m := surveyFiles(os.DirFS("/"))
	m.Container = m.Container || os.Getenv("KUBERNETES_SERVICE_HOST") != ""
	if value, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		m.Visible = &value
	}
	ctx, cancel := context.WithTimeout(ctx, smiTimeout)
	defer cancel()
	const fields = "index,uuid,name,memory.total,driver_version"
	listing, err := askSMI(ctx, fields+",compute_cap")
	if err != nil { // drivers before 510 lack that field
		listing, err = askSMI(ctx, fields)
	}
	if err == nil {
		m.GPUs, m.Driver, err = parseListing(listing)
	}
	if err != nil && !errors.Is(err, exec.ErrNotFound) {
		m.SMIError = err.Error()
	}
	return m
}

func surveyFiles(root fs.FS) Machine {
	anyExists := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			_, err := fs.Stat(root, name)
			return err == nil
		})
	}
	vendors, _ := fs.Glob(root, "sys/bus/pci/devices/*/vendor")
	isGPU := func(vendorFile string) bool {
		const nvidia, displayController = "0x10de", "0x03"
		vendor, _ := fs.ReadFile(root, vendorFile)
		class, _ := fs.ReadFile(root, path.Join(path.Dir(vendorFile), "class"))
		return strings.HasPrefix(string(vendor), nvidia) && strings.HasPrefix(string(class), displayController)
	}
	return Machine{
		OnBus:       slices.ContainsFunc(vendors, isGPU),
		DeviceFiles: anyExists("dev/nvidiactl", "dev/dxg"), // the second is WSL's
		Container:   anyExists(".dockerenv", "run/.containerenv", ".singularity.d"),
	}
}

func askSMI(ctx context.Context, fields string) (string, error) {
	cmd := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu="+fields, "--format=csv,noheader,nounits")
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(output))
	switch {
	case err == nil || errors.Is(err, exec.ErrNotFound):
		return text, err
	case ctx.Err() != nil:
		return "", fmt.Errorf("it gave no answer in %v", smiTimeout)
	}
	reason, _, _ := strings.Cut(text, "\n")
	return "", errors.New(cmp.Or(strings.TrimSpace(reason), err.Error()))
}

// parseListing reads nvidia-smi's rows, among which there may be warnings. A value that it lacks reads "[N/A]".
func parseListing(listing string) (gpus []GPU, driver string, err error) {
	for line := range strings.Lines(listing) {
		values := strings.Split(strings.TrimSpace(line), ", ")
		index, err := strconv.Atoi(values[0])
		if err != nil || len(values) < 5 {
			continue
		}
		mebibytes, _ := strconv.ParseUint(values[3], 10, 64)
		gpu := GPU{Index: index, UUID: values[1], Name: values[2], Memory: mebibytes << 20}
		if len(values) > 5 && major(values[5]) > 0 {
			gpu.Capability = values[5]
		}
		gpus, driver = append(gpus, gpu), values[4]
	}
	if gpus == nil {
		return nil, "", fmt.Errorf("it lists no GPU, and says %q", listing)
	}
	return gpus, driver, nil
}

// major returns the first number of a version, or 0.
func major(version string) int {
	first, _, _ := strings.Cut(version, ".")
	number, _ := strconv.Atoi(first)
	return number
}

// hasGPU reports whether there is any sign of one. A failing nvidia-smi is none, since many images ship it regardless.
func (m Machine) hasGPU() bool { return len(m.GPUs) > 0 || m.OnBus }

// hiddenOnPurpose reports whether CUDA_VISIBLE_DEVICES has one of the usual spellings of "no GPU". The last is Slurm's.
func (m Machine) hiddenOnPurpose() bool {
	return m.Visible != nil && slices.Contains([]string{"", "-1", "none", "nodevfiles"}, strings.ToLower(strings.TrimSpace(*m.Visible)))
}

// visible returns the GPUs that CUDA_VISIBLE_DEVICES leaves. CUDA reads it up to the first entry that names none.
func (m Machine) visible() (gpus []GPU) {
	if m.Visible == nil || strings.HasPrefix(*m.Visible, "MIG-") { // a slice of a card, with a UUID of its own
		return m.GPUs
	}
	for entry := range strings.SplitSeq(*m.Visible, ",") {
		entry = strings.TrimSpace(entry)
		i := slices.IndexFunc(m.GPUs, func(gpu GPU) bool {
			return entry == strconv.Itoa(gpu.Index) || strings.HasPrefix(entry, "GPU-") && strings.HasPrefix(gpu.UUID, entry)
		})
		if i < 0 {
			break
		}
		gpus = append(gpus, m.GPUs[i])
	}
	return gpus
}
