package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

// roles are what this executable does in place of the tests, when its first argument names one.
var roles = map[string]func(Place){
	"describe": func(p Place) {
		fmt.Printf("%d/%d %d/%d %s %s\n", p.Rank, p.Size, p.LocalRank, p.LocalSize, os.Getenv("GOMAXPROCS"), os.Getenv("OMP_NUM_THREADS"))
		if p.HostsStore() {
			listener := testkit.Must(net.FileListener(testkit.Must(p.Listen())))
			fmt.Fprintln(os.Stderr, listener.Addr().String() == fmt.Sprint("127.0.0.1:", p.Port))
		} else {
			fmt.Fprint(os.Stderr, "one\ntw")
			time.Sleep(10 * time.Millisecond)
			fmt.Fprint(os.Stderr, "o")
		}
	},
	"fail": func(p Place) {
		switch p.Rank {
		case 0: // a named pipe has ranks 0 and 1 meet, however late either starts, and ends when rank 1 does
			testkit.Must(os.ReadFile(os.Args[2]))
			time.Sleep(afterFailure / 2)
			fmt.Println("noticed")
			os.Exit(1)
		case 1:
			testkit.Must(os.OpenFile(os.Args[2], os.O_WRONLY, 0))
			os.Exit(3)
		}
		testkit.Check(syscall.Kill(os.Getpid(), syscall.SIGSTOP))
		time.Sleep(time.Hour)
	},
	"save": func(p Place) {
		signals := make(chan os.Signal, 9)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
		fmt.Println(os.Getpid())
		first := <-signals
		if p.Rank == 0 { // long after rank 1 has ended with an error
			time.Sleep(afterFailure + time.Second)
		}
		fmt.Println("saved after", first, "and", len(signals), "more")
		os.Exit(1)
	},
	"launch": func(Place) {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT)
		defer stop()
		fmt.Println(errors.Is(Launch(ctx, 2, []string{"save"}, os.Stdout, os.Stderr), context.Canceled))
	},
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](testkit.Must(FromEnvironment()))
		return
	}
	m.Run()
}

func sameLines(t *testing.T, got string, want ...string) {
	t.Helper()
	lines := strings.Split(strings.TrimSuffix(got, "\n"), "\n")
	slices.Sort(lines)
	if slices.Sort(want); !slices.Equal(lines, want) {
		t.Errorf("got lines %q, want %q", lines, want)
	}
}

func TestLaunchPlacesRanksAndLabelsTheirOutput(t *testing.T) {
	t.Setenv("OMP_NUM_THREADS", "7")
	t.Setenv("TORCHELASTIC_USE_AGENT_STORE", "True")
	t.Setenv("GOMAXPROCS", "")
	os.Unsetenv("GOMAXPROCS")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(9))
	var stdout, stderr strings.Builder
	testkit.Check(Launch(t.Context(), 2, []string{"describe"}, &stdout, &stderr))
	sameLines(t, stdout.String(), "0/2 0/2 4 7", "rank 1: 1/2 1/2 4 7")
	sameLines(t, stderr.String(), "true", "rank 1: one", "rank 1: two")
}

func TestLaunchNamesTheFirstFailureAndEndsTheRest(t *testing.T) {
	t.Parallel()
	var output strings.Builder
	pipe := filepath.Join(t.TempDir(), "pipe")
	testkit.Check(syscall.Mkfifo(pipe, 0o600))
	err := Launch(t.Context(), 3, []string{"fail", pipe}, &output, &output)
	testkit.Mentions(t, err, "rank 1 failed: exit status 3; rank 2 did not end")
	sameLines(t, output.String(), "noticed")
}

// startLauncher runs a launcher as a shell would, in a process group of its own, and waits for its two ranks.
func startLauncher(t *testing.T) (group int, ranks []string, output *bufio.Reader) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), testkit.Must(os.Executable()), "launch")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output = bufio.NewReader(testkit.Must(cmd.StdoutPipe()))
	testkit.Check(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for range 2 {
		ranks = append(ranks, strings.TrimSpace(strings.TrimPrefix(testkit.Must(output.ReadString('\n')), "rank 1:")))
	}
	return -cmd.Process.Pid, ranks, output
}

// awaitState waits until each process's state in /proc is one of the letters. One that is gone has Z.
func awaitState(t *testing.T, processes []string, letters string) {
	t.Helper()
	for _, pid := range processes {
		for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
			stat, _ := os.ReadFile("/proc/" + pid + "/stat")
			_, state, _ := strings.Cut(string(stat)+") Z", ") ")
			if strings.Contains(letters, state[:1]) {
				break
			}
			if time.Since(began) > 20*time.Second {
				t.Fatalf("process %s is in state %s, want one of %s", pid, state[:1], letters)
			}
		}
	}
}

func TestCtrlCReachesEachRankOnceAndLetsItSave(t *testing.T) {
	group, _, output := startLauncher(t)
	testkit.Check(syscall.Kill(group, syscall.SIGINT))
	sameLines(t, string(testkit.Must(io.ReadAll(output))),
		"saved after terminated and 0 more", "rank 1: saved after terminated and 0 more", "true")
}

func TestRanksPauseAndDieWithTheLauncher(t *testing.T) {
	group, ranks, _ := startLauncher(t)
	testkit.Check(syscall.Kill(group, syscall.SIGTSTP))
	awaitState(t, append(ranks, fmt.Sprint(-group)), "T")
	testkit.Check(syscall.Kill(group, syscall.SIGCONT))
	awaitState(t, ranks, "RS")
	testkit.Check(syscall.Kill(group, syscall.SIGKILL))
	awaitState(t, ranks, "Z")
}
