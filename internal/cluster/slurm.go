package cluster

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// inSlurmStep reports whether srun started this process as one of several tasks. A batch script has SLURM_NTASKS
// and SLURM_PROCID too, but no step. A command typed into srun's terminal has the step of its shell.
func inSlurmStep() bool {
	typed := isSet("SLURM_PTY_PORT") && os.Getenv("SLURM_TASK_PID") != strconv.Itoa(os.Getpid())
	return cmp.Or(os.Getenv("SLURM_STEP_NUM_TASKS"), "1") != "1" && !typed
}

func (e *environment) slurm() Place {
	p := Place{Size: e.size("SLURM_STEP_NUM_TASKS"), Host: os.Getenv("MASTER_ADDR")}
	p.Rank = e.number("SLURM_PROCID", 0, p.Size-1)
	p.LocalSize = e.tasksOn(e.number("SLURM_NODEID", 0, p.Size-1))
	p.LocalRank = e.number("SLURM_LOCALID", 0, p.LocalSize-1)
	if isSet("WORLD_SIZE") && e.size("WORLD_SIZE") != p.Size {
		e.fail(fmt.Errorf("WORLD_SIZE is %s, and srun started %d tasks", os.Getenv("WORLD_SIZE"), p.Size))
	}
	if p.Host == "" {
		p.Host = firstNode(e.text("SLURM_STEP_NODELIST"))
	}
	if isSet("MASTER_PORT") {
		p.Port = e.port()
	} else {
		// These ports are below those that Linux hands out. The factor keeps the steps of neighbouring jobs apart.
		job, step := e.number("SLURM_JOB_ID", 0, math.MaxInt32), e.number("SLURM_STEP_ID", 0, math.MaxInt32)
		p.Port = 20000 + (job*101+step)%9000
	}
	return p
}

var (
	nodeRange = regexp.MustCompile(`\[(\d+)[^\]]*\]`)
	taskCount = regexp.MustCompile(`^([1-9]\d{0,4})(?:\(x(\d{1,5})\))?$`)
)

// firstNode returns gpu03 for "gpu[03-05,09],login1".
func firstNode(list string) string {
	first, _, _ := strings.Cut(nodeRange.ReplaceAllString(list, "$1"), ",")
	return first
}

// tasksOn finds a node's count in a list such as "8(x2),4", which stands for 8, 8 and 4.
func (e *environment) tasksOn(node int) int {
	list, listed := e.text("SLURM_STEP_TASKS_PER_NODE"), 0
	for item := range strings.SplitSeq(list, ",") {
		match := taskCount.FindStringSubmatch(item)
		if match == nil {
			break
		}
		tasks, _ := strconv.Atoi(match[1])
		nodes, _ := strconv.Atoi(cmp.Or(match[2], "1"))
		if listed += nodes; node < listed {
			return tasks
		}
	}
	e.fail(fmt.Errorf("SLURM_STEP_TASKS_PER_NODE is %q, which has no count for node %d", list, node))
	return 1
}
