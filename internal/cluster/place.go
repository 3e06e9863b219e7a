// Package cluster starts the processes of a job, tells each its place, and finds the one at fault when they
// cannot go on. Each process is a rank. What they exchange goes through tensor.Group.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strconv"
	"syscall"
)

const loopback = "127.0.0.1"

// Place is a process's place in its job. The local numbers count the ranks on its machine.
type Place struct {
	Rank, Size, LocalRank, LocalSize int

	// Host and Port locate the key-value store through which the ranks meet. A job of one rank needs none.
	Host string
	Port int

	agentStore bool // torchrun hosts the store, which is otherwise rank 0's work
	socket     int  // the descriptor on which [Launch] has rank 0 host it
}

// Alone is the place of a process that is not part of a job.
var Alone = Place{Size: 1, LocalSize: 1}

// FromEnvironment reads the variables that torchrun, [Launch] or Slurm's srun set, and is [Alone] without them.
func FromEnvironment() (Place, error) {
	var env environment
	place := Alone
	switch {
	case isSet("RANK"):
		place = env.torchrun()
	case inSlurmStep():
		place = env.slurm()
	case isSet("WORLD_SIZE") && !isSet("SLURM_JOB_ID"): // batch scripts export it for the steps to come
		place = env.torchrun()
	}
	if env.err != nil {
		return Place{}, fmt.Errorf("the environment makes this process a rank of a job, but %w", env.err)
	}
	if place.Size == 1 {
		return Alone, nil
	}
	if place.OnOneMachine() && !place.agentStore && !isLoopback(place.Host) {
		place.Host = loopback
	}
	return place, nil
}

// OnOneMachine reports whether the ranks can reach each other by loopback.
func (p Place) OnOneMachine() bool { return p.Size == 1 || p.LocalSize == p.Size || isLoopback(p.Host) }

// HostsStore reports whether the store runs in this process.
func (p Place) HostsStore() bool { return p.Rank == 0 && p.Size > 1 && !p.agentStore }

// Listen opens the socket on which this process hosts the store.
func (p Place) Listen() (*os.File, error) {
	if p.socket != 0 {
		socket, err := syscall.Dup(p.socket)
		return os.NewFile(uintptr(socket), "store"), err
	}
	host := ""
	if p.OnOneMachine() {
		host = p.Host
	}
	socket, _, err := listen(host, p.Port)
	return socket, err
}

// listen opens a socket, and tells its port. Port 0 asks for a free one.
func listen(host string, port int) (*os.File, int, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, 0, err
	}
	defer listener.Close()
	socket, err := listener.(*net.TCPListener).File()
	return socket, listener.Addr().(*net.TCPAddr).Port, err
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func isSet(name string) bool { return os.Getenv(name) != "" }

// An environment reads variables, and keeps the first thing that is wrong with them.
type environment struct{ err error }

func (e *environment) fail(err error) { e.err = cmp.Or(e.err, err) }

func (e *environment) text(name string) string {
	if !isSet(name) {
		e.fail(errors.New(name + " is not set"))
	}
	return os.Getenv(name)
}

func (e *environment) number(name string, least, most int) int {
	text := e.text(name)
	number, err := strconv.Atoi(text)
	if err != nil || number < least || number > most {
		e.fail(fmt.Errorf("%s is %q, and must be a number from %d to %d", name, text, least, most))
		return least
	}
	return number
}

func (e *environment) size(name string) int { return e.number(name, 1, math.MaxUint16) }

func (e *environment) port() int { return e.number("MASTER_PORT", 1, math.MaxUint16) }

func (e *environment) torchrun() Place {
	p := Place{Size: e.size("WORLD_SIZE"), LocalSize: 1}
	p.Rank = e.number("RANK", 0, p.Size-1)
	if p.Size == 1 {
		return p
	}
	p.Host, p.Port = e.text("MASTER_ADDR"), e.port()
	p.agentStore = os.Getenv("TORCHELASTIC_USE_AGENT_STORE") == "True"
	if isSet(socketVariable) {
		p.socket = e.number(socketVariable, 3, math.MaxInt32)
	}
	// Ranks started by hand often lack the local numbers: they then share one machine, or have one each.
	switch {
	case isLoopback(p.Host) && !isSet("LOCAL_WORLD_SIZE"):
		p.LocalRank, p.LocalSize = p.Rank, p.Size
		if isSet("LOCAL_RANK") {
			p.LocalRank = e.number("LOCAL_RANK", 0, p.Size-1)
		}
	case isSet("LOCAL_WORLD_SIZE") || isSet("LOCAL_RANK"):
		p.LocalSize = e.number("LOCAL_WORLD_SIZE", 1, p.Size)
		p.LocalRank = e.number("LOCAL_RANK", 0, p.LocalSize-1)
	}
	return p
}
