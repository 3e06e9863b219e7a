package server

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/fovea-vlm/fovea/internal/picture"
)

// decodeImages waits until there is memory for a request's pixels. They count against others until release is called.
func (s *Server) decodeImages(ctx context.Context, references []reference) (images []image.Image, release func(), err error) {
	bad := func(r reference, err error) error {
		return refuse(http.StatusBadRequest, "invalid_image", "%s: %v", r.param, err).of(r.param)
	}
	files, room, pixels := make([][]byte, len(references)), s.Limits.Body, int64(0)
	for i, r := range references {
		if files[i], err = s.images.read(ctx, r.url, room); err != nil {
			return nil, nil, bad(r, err)
		}
		header, err := picture.Measure(files[i])
		if err != nil {
			return nil, nil, bad(r, err)
		}
		if room, pixels = room-int64(len(files[i])), pixels+int64(header.Width*header.Height); pixels > s.Limits.Pixels {
			return nil, nil, bad(r, fmt.Errorf("it brings the request to %d pixels, and the limit is %d", pixels, s.Limits.Pixels))
		}
	}
	if err := s.pixels.Acquire(ctx, pixels); err != nil {
		return nil, nil, err
	}
	release = func() { s.pixels.Release(pixels) }
	images = make([]image.Image, len(files))
	for i, file := range files {
		if err := caught(func() (err error) { images[i], err = picture.Decode(file); return err }); err != nil {
			release()
			return nil, nil, bad(references[i], errors.New(strings.SplitN(err.Error(), "\n", 2)[0]))
		}
	}
	return images, release, nil
}

// An imageSource reads data: URLs, and only those others that it is told it may.
type imageSource struct {
	hosts []string
	dir   string
}

func (s imageSource) read(ctx context.Context, location string, most int64) ([]byte, error) {
	var file io.ReadCloser
	var err error
	switch scheme, rest, _ := strings.Cut(location, ":"); strings.ToLower(scheme) {
	case "data":
		kind, encoded, _ := strings.Cut(rest, ",")
		if !strings.HasSuffix(strings.ToLower(kind), ";base64") {
			return nil, errors.New("a data: URL must look like data:image/jpeg;base64,...")
		}
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=\r\n"))
	case "http", "https":
		file, err = s.fetch(ctx, location)
	case "file":
		file, err = s.open(location)
	default:
		err = errors.New("the URL must start with data:, http:, https: or file:")
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, most+1))
	if int64(len(data)) > most {
		return nil, fmt.Errorf("it is larger than the %d bytes that are left of the request's limit", most)
	}
	return data, err
}

func (s imageSource) fetch(ctx context.Context, location string) (io.ReadCloser, error) {
	const mostRedirects, timeout = 5, 30 * time.Second
	allowed := func(request *http.Request, before []*http.Request) error {
		if host := request.URL.Hostname(); !listed(s.hosts, host) {
			return fmt.Errorf("this server fetches nothing from %.100q; send a data: URL, or start it with --image-host", host)
		}
		if len(before) > mostRedirects {
			return errors.New("too many redirects")
		}
		return nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	if err := allowed(request, nil); err != nil {
		return nil, err
	}
	reply, err := (&http.Client{CheckRedirect: allowed, Timeout: timeout}).Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which may be long
	}
	if reply.StatusCode != http.StatusOK {
		reply.Body.Close()
		return nil, fmt.Errorf("its server answered with status %d", reply.StatusCode)
	}
	return reply.Body, nil
}

// open takes an absolute path, or one from the folder as in file:cats/1.jpg. Neither ".." nor a link leads out.
func (s imageSource) open(location string) (io.ReadCloser, error) {
	if s.dir == "" {
		return nil, errors.New("this server reads no files; send a data: URL, or start it with --image-dir")
	}
	refused := errors.New("the server's image folder has no such file")
	parsed, err := url.Parse(location)
	if err != nil || parsed.Host != "" {
		return nil, refused
	}
	name, _ := url.PathUnescape(parsed.Opaque)
	if dir, _ := filepath.Abs(s.dir); parsed.Opaque == "" {
		name, _ = filepath.Rel(dir, parsed.Path)
	}
	root, err := os.OpenRoot(s.dir)
	if err != nil {
		return nil, refused
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe would block
	if err != nil {
		return nil, refused
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, refused
	}
	return file, nil
}
