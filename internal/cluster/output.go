package cluster

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
)

// share lets several ranks write to w. A file does so already, and must stay one for a terminal to stay a terminal.
func share(w io.Writer, lock *sync.Mutex) io.Writer {
	if _, isFile := w.(*os.File); isFile {
		return w
	}
	return lockedWriter{w, lock}
}

type lockedWriter struct {
	to   io.Writer
	lock *sync.Mutex
}

func (w lockedWriter) Write(data []byte) (int, error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	return w.to.Write(data)
}

// A prefixer passes on a rank's output in whole lines that name it.
type prefixer struct {
	to   io.Writer
	rank int
	line []byte // so far
}

func (p *prefixer) Write(data []byte) (int, error) {
	for part := range bytes.Lines(data) {
		if p.line = append(p.line, part...); bytes.HasSuffix(part, []byte("\n")) {
			p.flush()
		}
	}
	return len(data), nil
}

func (p *prefixer) flush() {
	if len(p.line) > 0 {
		fmt.Fprintf(p.to, "rank %d: %s\n", p.rank, bytes.TrimSuffix(p.line, []byte("\n")))
		p.line = p.line[:0]
	}
}
