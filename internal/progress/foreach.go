package progress

import (
	"context"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
)

// ForEach visits items on all cores, under a bar. If ctx ends, it skips the rest and returns ctx's error.
func ForEach[T any](ctx context.Context, w io.Writer, title string, items []T, visit func(i int, item T)) error {
	if len(items) == 0 {
		return ctx.Err()
	}
	bar := New(w, title, int64(len(items)))
	defer bar.Close()
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for ctx.Err() == nil {
				i := int(taken.Add(1)) - 1
				if i >= len(items) {
					return
				}
				visit(i, items[i])
				bar.Add(1)
			}
		})
	}
	workers.Wait()
	return ctx.Err()
}
