package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// The Hub describes a file with these headers when it redirects to the place that stores it.
const (
	linkedETagHeader = "X-Linked-Etag"
	linkedSizeHeader = "X-Linked-Size"
)

// etagPattern matches Git's SHA-1 of a small file, or the SHA-256 of one in large-file storage.
var etagPattern = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// listing is the files of a repository at one commit.
type listing struct {
	commit string
	names  []string
}

func (c *client) list(ctx context.Context, m model) (listing, error) {
	var info struct {
		SHA      string `json:"sha"`
		Siblings []struct {
			Name string `json:"rfilename"`
		} `json:"siblings"`
	}
	path := "/api/models/" + m.repo + "/revision/" + url.PathEscape(m.revision)
	err := c.request(ctx, http.MethodGet, path, 0, func(resp *http.Response) error {
		if err := json.NewDecoder(resp.Body).Decode(&info); err != nil {
			return fmt.Errorf("the list of files from %s cannot be read: %w", c.endpoint, err)
		}
		if !commitPattern.MatchString(info.SHA) {
			return fmt.Errorf("%s gave %q as the commit", c.endpoint, info.SHA)
		}
		return nil
	})
	files := listing{commit: info.SHA}
	for _, file := range info.Siblings {
		files.names = append(files.names, file.Name)
	}
	return files, err
}

// remoteFile is one file on the Hub.
type remoteFile struct {
	name string
	path string // on the endpoint
	etag string // the hash of its content, and the name of its blob
	size int64  // zero if the Hub does not say, which happens with small files
}

func (c *client) describe(ctx context.Context, m model, name string) (remoteFile, error) {
	file := remoteFile{name: name, path: (&url.URL{Path: "/" + m.repo + "/resolve/" + m.revision + "/" + name}).EscapedPath()}
	err := c.request(ctx, http.MethodHead, file.path, 0, func(resp *http.Response) error {
		etag := cmp.Or(resp.Header.Get(linkedETagHeader), resp.Header.Get("ETag"))
		file.etag = strings.Trim(strings.TrimPrefix(etag, "W/"), `"`)
		if !etagPattern.MatchString(file.etag) {
			return fmt.Errorf("%s gave the ETag %q, which is not a hash of the content", c.endpoint, etag)
		}
		file.size, _ = strconv.ParseInt(resp.Header.Get(linkedSizeHeader), 10, 64)
		if resp.StatusCode == http.StatusOK {
			file.size = max(file.size, resp.ContentLength)
		}
		return nil
	})
	return file, err
}
