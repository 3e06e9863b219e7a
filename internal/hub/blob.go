package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/fovea-vlm/fovea/internal/progress"
)

var errWrongHash = errors.New("the download does not match its hash, and was discarded")

// fetchBlob downloads a file to path, which appears only once its content is verified. The caller
// holds the blob's lock.
func (c *client) fetchBlob(ctx context.Context, file remoteFile, path string, bar *progress.Bar) error {
	part, err := openPartial(path+".incomplete", bar)
	if err != nil {
		return err
	}
	defer part.file.Close()

	resumed := part.size > 0
	err = c.complete(ctx, file, part)
	if resumed && errors.Is(err, errWrongHash) {
		// The bytes from the earlier run may have been the bad ones.
		err = c.complete(ctx, file, part)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(part.file.Sync(), part.file.Close()); err != nil {
		return err
	}
	return os.Rename(part.file.Name(), path)
}

// complete appends the rest of a file and verifies the whole. It empties a part that is wrong.
func (c *client) complete(ctx context.Context, file remoteFile, part *partial) error {
	// A long download survives any number of breaks, so long as each round of attempts gets further.
	for {
		before := part.size
		err := c.retry(ctx, func() error { return c.appendRest(ctx, file, part) })
		if err == nil {
			break
		}
		if !errors.As(err, new(transient)) || part.size <= before || part.restarted {
			return err
		}
	}
	matches, err := part.matches(file.etag)
	if err != nil || matches {
		return err
	}
	return errors.Join(errWrongHash, part.empty())
}

func (c *client) appendRest(ctx context.Context, file remoteFile, part *partial) error {
	err := c.request(ctx, http.MethodGet, file.path, part.size, func(resp *http.Response) error {
		if part.size > 0 && resp.StatusCode != http.StatusPartialContent {
			part.restarted = true
			if err := part.empty(); err != nil {
				return err
			}
		}
		_, err := io.Copy(part, resp.Body)
		return err
	})
	if errors.Is(err, errPastEnd) {
		return nil
	}
	return err
}

// partial is a file on its way into the cache. It keeps a progress bar in step with its size.
type partial struct {
	file      *os.File
	size      int64
	restarted bool // the server ignored a range, so it cannot resume
	bar       *progress.Bar
}

func openPartial(path string, bar *progress.Bar) (*partial, error) {
	if err := makeParent(path); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	bar.Skip(size)
	return &partial{file: file, size: size, bar: bar}, nil
}

func (p *partial) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	p.size += int64(n)
	p.bar.Add(int64(n))
	return n, err
}

func (p *partial) empty() error {
	p.bar.Skip(-p.size)
	p.size = 0
	return p.file.Truncate(0)
}

// matches hashes the content in the way that the length of the ETag implies.
func (p *partial) matches(etag string) (bool, error) {
	hash := sha256.New()
	if len(etag) == hex.EncodedLen(sha1.Size) {
		hash = sha1.New()
		fmt.Fprintf(hash, "blob %d\x00", p.size)
	}
	if _, err := io.Copy(hash, io.NewSectionReader(p.file, 0, p.size)); err != nil {
		return false, err
	}
	return hex.EncodeToString(hash.Sum(nil)) == etag, nil
}
