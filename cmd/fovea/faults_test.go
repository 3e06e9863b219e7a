//go:build cgo

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fovea-vlm/fovea/internal/fixture"
	"github.com/fovea-vlm/fovea/internal/testkit"
)

// A trial is a run of the tiny LLaVA on the reference's rows, some of which have no image.
type trial struct {
	t    *testing.T
	out  string
	args []string
}

func newTrial(t *testing.T, settings ...string) trial {
	dir := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", filepath.Join(dir, "cache"))
	data := filepath.Join(dir, "data")
	imported := exec.CommandContext(t.Context(), "fovea", "dataset", "import", "--source", "llava="+fixture.Parity("chat.jsonl"),
		"--images", fixture.Parity(), "--val-share", "0.3", "--out", data)
	testkit.Check(imported.Run())
	args := []string{"train", "sft", "--model", fixture.Model("llava"), "--data", data, "--device", "cpu", "--dtype", "float32", "--lr", "3e-3", "--rank", "4"}
	return trial{t: t, args: append(args, settings...)}.elsewhere()
}

func (r trial) elsewhere() trial {
	r.out = filepath.Join(r.t.TempDir(), "run")
	return r
}

func (r trial) command(more ...string) (*exec.Cmd, *bytes.Buffer) {
	cmd, log := exec.CommandContext(r.t.Context(), "fovea", slices.Concat(r.args, more, []string{"--out", r.out})...), &bytes.Buffer{}
	cmd.Stderr = log
	return cmd, log
}

func (r trial) finish(more ...string) string {
	r.t.Helper()
	cmd, log := r.command(more...)
	if err := cmd.Run(); err != nil {
		r.t.Fatalf("%v: %s", err, log)
	}
	return log.String()
}

// numbers returns a field of each line of one of the run's files.
func (r trial) numbers(file, field string) (values []float64) {
	data, _ := os.ReadFile(filepath.Join(r.out, file))
	for line := range bytes.Lines(data) {
		var entry map[string]any
		if json.Unmarshal(line, &entry) == nil {
			values = append(values, entry[field].(float64))
		}
	}
	return values
}

func (r trial) losses() []float64 { return r.numbers("metrics.jsonl", "loss") }

func (r trial) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("%s never came", what)
		}
	}
}

func (r trial) awaitStep(step int) {
	r.t.Helper()
	r.await(fmt.Sprint("step ", step), func() bool {
		data, _ := os.ReadFile(filepath.Join(r.out, "metrics.jsonl"))
		return bytes.Count(data, []byte("\n")) >= step
	})
}

func (r trial) isSaving() bool {
	return len(testkit.Must(filepath.Glob(filepath.Join(r.out, "checkpoints", ".step-*")))) > 0
}

func (r trial) checkEquals(want trial) {
	r.t.Helper()
	for _, adapter := range []string{"adapter", "checkpoints/best"} {
		file := filepath.Join(adapter, "adapter_model.safetensors")
		if !bytes.Equal(testkit.Must(os.ReadFile(filepath.Join(r.out, file))), testkit.Must(os.ReadFile(filepath.Join(want.out, file)))) {
			r.t.Errorf("%s differs", file)
		}
	}
	r.checkFollows(want, 0)
}

func (r trial) checkFollows(want trial, tolerance float64) {
	r.t.Helper()
	testkit.Near(r.t, "losses", r.losses(), want.losses(), tolerance)
	testkit.Near(r.t, "gradient norms", r.numbers("metrics.jsonl", "grad_norm"), want.numbers("metrics.jsonl", "grad_norm"), 10*tolerance)
	testkit.Near(r.t, "validations", r.numbers("validation.jsonl", "loss"), want.numbers("validation.jsonl", "loss"), tolerance)
}

func TestRanksGiveTheLossesOfOneProcess(t *testing.T) {
	for _, batch := range []string{"1", "5"} { // with 1, a rank has no rows at all
		alone := newTrial(t, "--epochs", "3", "--batch-size", batch, "--validate-every", "2")
		alone.finish()
		for _, ranks := range []string{"2", "3"} {
			together := alone.elsewhere()
			if log := together.finish("--nproc", ranks); !strings.Contains(log, ranks+" ranks") {
				t.Errorf("the log is %s", log)
			}
			together.checkFollows(alone, 1e-5)
			testkit.Near(t, "tokens", together.numbers("metrics.jsonl", "tokens"), alone.numbers("metrics.jsonl", "tokens"), 0)
		}
	}
}

func TestAStoppedRunResumesOnAnotherNumberOfRanks(t *testing.T) {
	alone := newTrial(t, "--steps", "90", "--batch-size", "4", "--lr", "3e-4", "--save-every", "0")
	alone.finish()
	pieces := alone.elsewhere()
	for i, ranks := range []string{"2", "1", "3"} {
		cmd, log := pieces.command("--nproc", ranks)
		testkit.Check(cmd.Start())
		pieces.awaitStep(len(pieces.losses()) + 3)
		testkit.Check(cmd.Process.Signal([]os.Signal{syscall.SIGTERM, os.Interrupt}[i%2]))
		if cmd.Wait() == nil || !strings.Contains(log.String(), fmt.Sprintf("Saved step %d.", len(pieces.losses()))) {
			t.Fatalf("on %s ranks, the log is %s", ranks, log)
		}
	}
	pieces.finish("--nproc", "2")
	pieces.checkFollows(alone, 1e-5)
}

func TestALostRankEndsTheJobAndIsNamed(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		r := newTrial(t, "--steps", "100000", "--batch-size", "4")
		cmd, log := r.command("--nproc", "2", "--rank-timeout", "4")
		testkit.Check(cmd.Start())
		r.awaitStep(2)
		for _, path := range testkit.Must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", cmd.Process.Pid))) {
			for child := range strings.FieldsSeq(string(testkit.Must(os.ReadFile(path)))) {
				if bytes.Contains(testkit.Must(os.ReadFile("/proc/"+child+"/environ")), []byte("\x00RANK=1\x00")) {
					testkit.Check(syscall.Kill(testkit.Must(strconv.Atoi(child)), signal))
				}
			}
		}
		if cmd.Wait() == nil || !strings.Contains(log.String(), "rank 1") {
			t.Errorf("after %v, the log is %s", signal, log)
		}
	}
}

func TestARunThatIsKilledAtRandomEndsWithTheSameWeights(t *testing.T) {
	whole := newTrial(t, "--steps", "240", "--batch-size", "3", "--dropout", "0.1", "--save-every", "2", "--validate-every", "10", "--keep-checkpoints", "1")
	whole.finish()
	killed, random, saving := whole.elsewhere(), rand.New(rand.NewPCG(1, 0)), 0
	for kill := range 20 {
		cmd, _ := killed.command()
		testkit.Check(cmd.Start())
		if kill%5 == 0 { // while it starts up
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
		} else if killed.awaitStep(len(killed.losses()) + 1 + random.IntN(4)); kill%2 == 1 {
			killed.await("a save", killed.isSaving)
		} else {
			time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond)
		}
		testkit.Check(cmd.Process.Kill())
		if cmd.Wait() == nil {
			t.Fatal("the run ended before it was killed")
		}
		if killed.isSaving() {
			saving++
		}
	}
	killed.finish()
	killed.checkEquals(whole)
	if t.Logf("%d kills left a checkpoint half written", saving); saving == 0 || killed.isSaving() {
		t.Error("no kill came during a save, or one's files were left")
	}
}

// fillingDisk runs a command on a copy of a run, in a file system with some pages to spare, and copies back what is left.
const fillingDisk = `run=$1 disk=$2 pages=$3; shift 3
mount -t tmpfs -o size=64m disk "$disk" && cp -a "$run/." "$disk" || exit 77
mount -o remount,size=$(($(df -k --output=used "$disk" | tail -1) + 4 * pages))k "$disk" || exit 77
"$@" --out "$disk"; status=$?
rm -r "$run" && cp -a "$disk" "$run" && exit $status`

func TestAFullDiskAtEachWriteLeavesTheLastCheckpointUsable(t *testing.T) {
	whole := newTrial(t, "--steps", "3", "--batch-size", "2", "--rank", "1", "--projector-lr", "0", "--save-every", "1", "--validate-every", "1", "--keep-checkpoints", "3")
	whole.finish()
	for pages := 0; ; pages++ {
		r := whole.elsewhere()
		testkit.Check(os.CopyFS(r.out, os.DirFS(whole.out)))
		for _, later := range []string{"adapter", "checkpoints/step-000000002", "checkpoints/step-000000003", "report.html", "tensorboard"} {
			testkit.Check(os.RemoveAll(filepath.Join(r.out, later)))
		}
		args := append([]string{"-rm", "sh", "-c", fillingDisk, "sh", r.out, t.TempDir(), fmt.Sprint(pages), "fovea"}, r.args...)
		cmd := exec.CommandContext(t.Context(), "unshare", append(args, "--keep-checkpoints", "1")...)
		log, err := cmd.CombinedOutput()
		if pages == 0 && !bytes.Contains(log, []byte("fovea:")) {
			t.Skipf("no file system can be mounted here: %v, %s", err, log)
		}
		if err == nil {
			t.Logf("the run needs %d more pages", pages)
			return
		}
		if resumed := r.finish(); !bytes.Contains(log, []byte("no space left")) || !strings.Contains(resumed, "Resuming after step") {
			t.Fatalf("with %d pages: %s\nand then: %s", pages, log, resumed)
		}
		r.checkEquals(whole)
	}
}
