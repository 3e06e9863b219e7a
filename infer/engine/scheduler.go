package engine

import (
	"context"
	"slices"
	"time"

	"github.com/fovea-vlm/fovea/internal/generate"
	"github.com/fovea-vlm/fovea/internal/model"
	"github.com/fovea-vlm/fovea/internal/tensor"
)

const (
	// patience is how long a pass waits for a sequence that is still choosing its token.
	patience = 3 * time.Millisecond
	// idleTrees is how many trunks are kept for later questions on their images.
	idleTrees = 4
	// A tree takes no newcomer once its branches hold this many tokens, since each attends over them all.
	crowded = 1024
)

// A scheduler batches the sequences on one device. They join and leave between any two passes.
// All of its state belongs to the goroutine in run.
type scheduler struct {
	device     *tensor.Device
	most       int // sequences at once
	room       int // for tokens in all trees
	passTokens int // that newcomers may bring a pass up to

	calls chan *call
	done  chan struct{}

	waiting  []*call
	running  int
	trees    []*tree // the least recently used first
	branches int     // ever made
}

// A trunkKey is equal for sequences that may share a trunk. It is zero for those with none.
type trunkKey struct {
	variant *model.Variant
	digest  [32]byte
}

type tree struct {
	*generate.Tree
	key      trunkKey
	trunk    int
	users    int
	reserved int // tokens that its users may take
}

// A seat is one sequence's place.
type seat struct {
	variant       *model.Variant
	key           trunkKey
	trunk, tokens int // tokens is the most that it can come to

	tree   *tree
	branch int
	busy   time.Duration // its share of the passes
}

// A call asks for a feed, or gives up a seat.
type call struct {
	*seat
	feed    generate.Feed
	leaves  bool
	outcome chan outcome
	ctx     context.Context
}

type outcome struct {
	steps []generate.Step
	err   error
}

func startScheduler(d *tensor.Device, most, room int) *scheduler {
	s := &scheduler{device: d, most: most, room: room, passTokens: 4096, calls: make(chan *call), done: make(chan struct{})}
	if d.IsCPU() {
		s.passTokens = 512
	}
	go s.run()
	return s
}

// with lends a reader for a seat to use, on the caller's goroutine.
func (s *scheduler) with(ctx context.Context, own *seat, use func(generate.Reader) error) error {
	outcomes := make(chan outcome, 1)
	defer func() { s.calls <- &call{seat: own, leaves: true} }()
	return use(func(feed generate.Feed) ([]generate.Step, error) {
		s.calls <- &call{seat: own, feed: feed, outcome: outcomes, ctx: ctx}
		got := <-outcomes
		return got.steps, got.err
	})
}

// stop frees the trees. No sequence may be running.
func (s *scheduler) stop() {
	close(s.calls)
	<-s.done
}

func (s *scheduler) run() {
	defer close(s.done)
	for idle := true; s.gather(idle); {
		batch := s.choose()
		if idle = len(batch) == 0; !idle {
			s.pass(batch, turnsOf(batch))
		}
	}
	s.free(func(*tree) bool { return true })
}

// gather takes in calls: one at least if there is nothing to do, and then briefly those of the running sequences.
func (s *scheduler) gather(idle bool) (open bool) {
	if idle && !s.accept(<-s.calls) {
		return false
	}
	late := time.After(patience)
	for {
		select {
		case c := <-s.calls:
			if !s.accept(c) {
				return false
			}
			continue
		default:
		}
		seated := 0
		for _, c := range s.waiting {
			if c.tree != nil {
				seated++
			}
		}
		if seated == s.running {
			return true
		}
		select {
		case c := <-s.calls:
			if !s.accept(c) {
				return false
			}
		case <-late:
			return true
		}
	}
}

func (s *scheduler) accept(c *call) (open bool) {
	switch {
	case c == nil:
		return false
	case !c.leaves:
		s.waiting = append(s.waiting, c)
	case c.tree != nil:
		c.tree.Prune(c.branch)
		c.tree.users, c.tree.reserved, s.running = c.tree.users-1, c.tree.reserved-(c.tokens-c.trunk), s.running-1
		s.free(func(t *tree) bool { return t.users == 0 && (t.key == trunkKey{} || t.Capacity() > 2*(t.trunk+crowded)) })
		idle := slices.DeleteFunc(slices.Clone(s.trees), func(t *tree) bool { return t.users > 0 })
		s.free(func(t *tree) bool { return slices.Contains(idle[:max(len(idle)-idleTrees, 0)], t) })
	}
	return true
}

// choose returns the next pass: the calls on the adapter that has waited longest, with the newcomers that fit.
func (s *scheduler) choose() (batch []*call) {
	tokens, full := 0, false
	s.waiting = slices.DeleteFunc(s.waiting, func(c *call) bool {
		if err := c.ctx.Err(); err != nil {
			c.outcome <- outcome{err: err}
			return true
		}
		if c.tree == nil && full || len(batch) > 0 && c.variant != batch[0].variant {
			return false
		}
		if c.tree == nil {
			// Newcomers keep their order, so that a large one is not passed over for ever.
			cost := len(c.feed.Input.IDs)
			if s.treeFor(c.seat) != nil {
				cost -= c.trunk
			}
			if full = tokens > 0 && tokens+cost > s.passTokens || !s.admit(c.seat); full {
				return false
			}
			tokens += cost
		}
		batch = append(batch, c)
		return true
	})
	return batch
}

func (s *scheduler) treeFor(own *seat) *tree {
	for _, t := range s.trees {
		if own.trunk > 0 && t.key == own.key && t.Tokens()-t.trunk < crowded {
			return t
		}
	}
	return nil
}

// admit seats a sequence, if there is room for all that it may come to. One that is alone always has room.
func (s *scheduler) admit(own *seat) bool {
	joined := s.treeFor(own)
	needed := func() int {
		tokens := own.tokens
		for _, t := range s.trees {
			if tokens += max(t.trunk+t.reserved, t.Capacity()); t == joined {
				tokens -= t.trunk
			}
		}
		return tokens
	}
	if needed() > s.room {
		s.free(func(t *tree) bool { return t.users == 0 && t != joined })
	}
	if s.running > 0 && (s.running >= s.most || needed() > s.room) {
		return false
	}
	if joined == nil {
		joined = &tree{Tree: generate.NewTree(own.trunk), key: own.key, trunk: own.trunk}
	}
	s.trees = append(slices.DeleteFunc(s.trees, func(t *tree) bool { return t == joined }), joined)
	joined.users, joined.reserved = joined.users+1, joined.reserved+own.tokens-own.trunk
	own.tree, own.branch = joined, s.branches
	s.running, s.branches = s.running+1, s.branches+1
	return true
}

func (s *scheduler) free(unwanted func(*tree) bool) {
	s.trees = slices.DeleteFunc(s.trees, func(t *tree) bool {
		if !unwanted(t) {
			return false
		}
		_ = s.device.Run(t.Free)
		return true
	})
}

func turnsOf(batch []*call) []generate.Turn {
	turns := make([]generate.Turn, len(batch))
	for i, c := range batch {
		turns[i] = generate.Turn{Feed: c.feed, Tree: c.tree.Tree, Branch: c.branch}
	}
	return turns
}

// pass runs a batch. One that fails is tried again without the idle trunks, if memory ran out, and then in
// halves, so that only a call that fails alone gets an error.
func (s *scheduler) pass(batch []*call, turns []generate.Turn) {
	var steps [][]generate.Step
	took, err := s.device.Infer(func() { steps = generate.Pass(batch[0].variant, turns) })
	idle := func(t *tree) bool { return t.users == 0 }
	switch half := len(batch) / 2; {
	case err == nil:
		deliver(batch, steps, took)
	case tensor.IsOutOfMemory(err) && slices.ContainsFunc(s.trees, idle):
		s.free(idle)
		s.pass(batch, turns)
	case half > 0:
		s.pass(batch[:half], turns[:half])
		s.pass(batch[half:], turns[half:])
	default:
		batch[0].outcome <- outcome{err: err}
	}
}

// deliver gives each call its steps, and shares the pass's time out by tokens.
func deliver(batch []*call, steps [][]generate.Step, took time.Duration) {
	tokens := 0
	for _, c := range batch {
		tokens += len(c.feed.Input.IDs)
	}
	for i, c := range batch {
		c.busy += took * time.Duration(len(c.feed.Input.IDs)) / time.Duration(tokens)
		c.outcome <- outcome{steps: steps[i]}
	}
}
