package cluster

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// socketVariable names the listening socket that rank 0 inherits, so that nobody can take the port in between.
const socketVariable = "FOVEA_STORE_FD"

// afterFailure is how long ranks have to notice that one has failed, say so and end.
const afterFailure = 5 * time.Second

// Launch runs this executable once for each rank, on this machine, and waits for them all.
//
// Rank 0's output passes through, and the others' lines are prefixed. When ctx ends, each rank gets one SIGTERM
// and as long as it needs. When a rank fails, those that do not end in a few seconds are killed.
// No rank outlives this process.
func Launch(ctx context.Context, ranks int, args []string, stdout, stderr io.Writer) error {
	if ranks < 1 {
		return fmt.Errorf("cannot start %d ranks", ranks)
	}
	// The kernel kills the ranks when the thread that started them ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	jobControl := make(chan os.Signal, 2)
	signal.Notify(jobControl, syscall.SIGTSTP, syscall.SIGCONT)
	defer signal.Stop(jobControl)
	j := job{running: map[int]*os.Process{}, exits: make(chan exit)}
	var output sync.Mutex
	if err := j.start(ranks, args, share(stdout, &output), share(stderr, &output)); err != nil {
		j.signal(syscall.SIGKILL)
		for range j.running {
			<-j.exits
		}
		return err
	}
	return j.wait(ctx, jobControl)
}

type job struct {
	running map[int]*os.Process // by rank
	exits   chan exit
}

type exit struct {
	rank int
	err  error
}

func (j job) start(ranks int, args []string, stdout, stderr io.Writer) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	socket, port, err := listen(loopback, 0)
	if err != nil {
		return err
	}
	defer socket.Close()
	for rank := range ranks {
		cmd := exec.Command(executable, args...)
		cmd.Env = variables(rank, ranks, port)
		// In a session of its own, a rank does not get the terminal's Ctrl-C on top of our signal.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
		out, errs := &prefixer{to: stdout, rank: rank}, &prefixer{to: stderr, rank: rank}
		cmd.Stdout, cmd.Stderr = out, errs
		if rank == 0 {
			cmd.Stdout, cmd.Stderr = stdout, stderr
			cmd.ExtraFiles, cmd.Env = []*os.File{socket}, append(cmd.Env, socketVariable+"=3")
		}
		if err := cmd.Start(); err != nil {
			return fmt.Errorf("starting rank %d: %w", rank, err)
		}
		j.running[rank] = cmd.Process
		go func() {
			err := cmd.Wait()
			out.flush()
			errs.flush()
			j.exits <- exit{rank, err}
		}()
	}
	return nil
}

// variables returns a rank's environment. Of two values for a name, the later one counts.
func variables(rank, ranks, port int) []string {
	cores := strconv.Itoa(max(1, runtime.GOMAXPROCS(0)/ranks))
	own, size := strconv.Itoa(rank), strconv.Itoa(ranks)
	return slices.Concat([]string{"OMP_NUM_THREADS=" + cores, "GOMAXPROCS=" + cores}, os.Environ(), []string{
		"RANK=" + own, "LOCAL_RANK=" + own, "WORLD_SIZE=" + size, "LOCAL_WORLD_SIZE=" + size,
		"MASTER_ADDR=" + loopback, "MASTER_PORT=" + strconv.Itoa(port), "TORCHELASTIC_USE_AGENT_STORE=False",
	})
}

func (j job) wait(ctx context.Context, jobControl <-chan os.Signal) error {
	var outcome error
	var overdue <-chan time.Time
	interrupt := ctx.Done()
	for len(j.running) > 0 {
		select {
		case <-interrupt:
			outcome, interrupt = ctx.Err(), nil
			j.signal(syscall.SIGTERM)
			j.signal(syscall.SIGCONT) // a stopped rank would never see it
		case ended := <-j.exits:
			delete(j.running, ended.rank)
			if ended.err != nil && outcome == nil {
				outcome = fmt.Errorf("rank %d failed: %w", ended.rank, ended.err)
				overdue, interrupt = time.After(afterFailure), nil
			}
		case <-overdue:
			outcome = fmt.Errorf("%w; %s did not end and had to be killed", outcome, nameRanks(slices.Sorted(maps.Keys(j.running))))
			j.signal(syscall.SIGKILL)
		case received := <-jobControl: // Ctrl-Z and fg reach this process alone
			if received == syscall.SIGTSTP {
				j.signal(syscall.SIGSTOP)
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
			} else {
				j.signal(syscall.SIGCONT)
			}
		}
	}
	return outcome
}

func (j job) signal(sig syscall.Signal) {
	for _, process := range j.running {
		_ = process.Signal(sig) // fails only if it has just ended
	}
}
