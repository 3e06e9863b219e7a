package cluster

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/fovea-vlm/fovea/internal/testkit"
)

const (
	torchrun = "RANK=9 WORLD_SIZE=16 LOCAL_RANK=1 LOCAL_WORLD_SIZE=8 MASTER_ADDR=gpu1 MASTER_PORT=29400 "
	batch    = "SLURM_JOB_ID=10 SLURM_NTASKS=20 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NODEID=0 "
	step     = batch + "SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=20 SLURM_STEP_TASKS_PER_NODE=8(x2),4 " +
		"SLURM_STEP_NODELIST=gpu[03-04,09] SLURM_PROCID=9 SLURM_LOCALID=1 SLURM_NODEID=1 "
)

// placeIn reads an environment that has these variables and no others of a launcher's.
func placeIn(t *testing.T, variables string) (Place, error) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.Contains(torchrun, name+"=") || strings.HasPrefix(name, "SLURM_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("TORCHELASTIC_USE_AGENT_STORE", "")
	for variable := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	return FromEnvironment()
}

func TestPlaceFromEnvironment(t *testing.T) {
	ninth := func(host string, port int) Place {
		return Place{Rank: 9, Size: 20, LocalRank: 1, LocalSize: 8, Host: host, Port: port}
	}
	byHand := "RANK=1 WORLD_SIZE=2 MASTER_PORT=7 "
	for variables, want := range map[string]Place{
		"":                                  Alone,
		"RANK=0 WORLD_SIZE=1":               Alone,
		"MASTER_ADDR=gpu1":                  Alone,
		batch + "WORLD_SIZE=20":             Alone,
		step + "SLURM_STEP_NUM_TASKS=1":     Alone,
		step + "SLURM_PTY_PORT=1":           Alone,
		torchrun + "WORLD_SIZE=20":          ninth("gpu1", 29400),
		step + torchrun + "WORLD_SIZE=20":   ninth("gpu1", 29400),
		step:                                ninth("gpu03", 21012),
		step + "MASTER_ADDR=a":              ninth("a", 21012),
		step + "MASTER_PORT=7":              ninth("gpu03", 7),
		step + "SLURM_STEP_NODELIST=a,b[1]": ninth("a", 21012),

		step + "SLURM_STEP_NODELIST=r[1-2]n[07,9]-ib,z":                    ninth("r1n07-ib", 21012),
		step + fmt.Sprint("SLURM_PTY_PORT=1 SLURM_TASK_PID=", os.Getpid()): ninth("gpu03", 21012),

		step + "SLURM_NODEID=2":                                            {9, 20, 1, 4, "gpu03", 21012, false, 0},
		step + "SLURM_NODEID=0 SLURM_STEP_TASKS_PER_NODE=20":               {9, 20, 1, 20, loopback, 21012, false, 0},
		torchrun + "LOCAL_WORLD_SIZE=16 TORCHELASTIC_USE_AGENT_STORE=True": {9, 16, 1, 16, "gpu1", 29400, true, 0},
		byHand + "MASTER_ADDR=localhost":                                   {1, 2, 1, 2, "localhost", 7, false, 0},
		byHand + "MASTER_ADDR=gpu1":                                        {1, 2, 0, 1, "gpu1", 7, false, 0},
	} {
		if got, err := placeIn(t, variables); got != want || err != nil {
			t.Errorf("%s: got %+v, %v; want %+v", variables, got, err, want)
		}
	}
}

func TestInconsistentVariablesAreNamed(t *testing.T) {
	for variables, want := range map[string]string{
		"RANK=0":                               "WORLD_SIZE is not set",
		"WORLD_SIZE=2":                         "RANK is not set",
		torchrun + "RANK=16":                   `RANK is "16", and must be a number from 0 to 15`,
		torchrun + "WORLD_SIZE=two":            `WORLD_SIZE is "two"`,
		torchrun + "LOCAL_RANK=8":              `LOCAL_RANK is "8"`,
		torchrun + "LOCAL_WORLD_SIZE=17":       `LOCAL_WORLD_SIZE is "17"`,
		torchrun + "LOCAL_WORLD_SIZE=":         "LOCAL_WORLD_SIZE is not set",
		torchrun + "MASTER_ADDR=":              "MASTER_ADDR is not set",
		torchrun + "MASTER_PORT=0":             `MASTER_PORT is "0"`,
		step + "WORLD_SIZE=2":                  "srun started 20 tasks",
		step + "SLURM_NODEID=3":                "no count for node 3",
		step + "SLURM_STEP_TASKS_PER_NODE=8(x": "no count for node 1",
	} {
		_, err := placeIn(t, variables)
		testkit.Mentions(t, err, want)
	}
}

func TestOneMachinesStoreListensOnLoopback(t *testing.T) {
	place := testkit.Must(placeIn(t, torchrun+"RANK=0 LOCAL_WORLD_SIZE=16"))
	place.Port = 0
	socket := testkit.Must(place.Listen())
	defer socket.Close()
	listener := testkit.Must(net.FileListener(socket))
	defer listener.Close()
	if address := listener.Addr().(*net.TCPAddr); !address.IP.IsLoopback() {
		t.Errorf("the store listens on %v", address)
	}
}
