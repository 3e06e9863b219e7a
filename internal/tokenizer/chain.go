package tokenizer

import "slices"

// chain is a word being merged: a linked list of tokens, and a heap of the merges on offer. A
// word of n characters takes O(n log n) steps.
type chain struct {
	links  []link
	offers []offer
}

// link is a token with the indexes of its neighbours. Its id is none once it is merged away.
type link struct{ id, prev, next int32 }

// offer is a merge's rank above the index of its left token, so that the smallest is the merge
// to do next: the lowest rank, and of those the leftmost.
type offer int64

// reset empties the chain, and makes room for a word of some bytes.
func (c *chain) reset(size int) {
	c.links, c.offers = slices.Grow(c.links[:0], size), slices.Grow(c.offers[:0], size)
}

func (c *chain) add(id int32) {
	last := int32(len(c.links)) - 1
	if last != none {
		c.links[last].next = last + 1
	}
	c.links = append(c.links, link{id: id, prev: last, next: none})
}

func (c *chain) endsWith(id int32) bool {
	return len(c.links) > 0 && c.links[len(c.links)-1].id == id
}

func (c *chain) appendTo(ids []int) []int {
	for _, link := range c.links {
		if link.id != none {
			ids = append(ids, int(link.id))
		}
	}
	return ids
}

func (c *chain) mergeAll(merges map[pair]merge) {
	mergeAt := func(at int32) (merge, bool) {
		if at == none || c.links[at].next == none {
			return merge{}, false
		}
		left := c.links[at]
		m, ok := merges[pair{left.id, c.links[left.next].id}]
		return m, ok
	}
	consider := func(at int32) {
		if m, ok := mergeAt(at); ok {
			c.push(offer(m.rank)<<32 | offer(at))
		}
	}
	for at := range c.links {
		consider(int32(at))
	}
	for len(c.offers) > 0 {
		best := c.pop()
		rank, at := int32(best>>32), int32(best)
		// An earlier merge may have taken one of the two tokens.
		if m, ok := mergeAt(at); ok && m.rank == rank {
			c.join(at, m.id)
			consider(c.links[at].prev)
			consider(at)
		}
	}
}

// join replaces the token at an index, and the one after it, with id.
func (c *chain) join(at, id int32) {
	left := &c.links[at]
	right := &c.links[left.next]
	left.id, left.next = id, right.next
	if right.next != none {
		c.links[right.next].prev = at
	}
	*right = link{id: none, prev: none, next: none}
}

// push and pop keep the heap. container/heap would allocate for every offer.
func (c *chain) push(o offer) {
	c.offers = append(c.offers, o)
	heap := c.offers
	for i := len(heap) - 1; i > 0 && heap[i] < heap[(i-1)/2]; i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
}

func (c *chain) pop() offer {
	heap, last := c.offers, len(c.offers)-1
	best := heap[0]
	heap[0], c.offers = heap[last], heap[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && heap[child+1] < heap[child] {
			child++
		}
		if heap[i] <= heap[child] {
			break
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
	return best
}
