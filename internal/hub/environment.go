package hub

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// clientFromEnvironment reads huggingface_hub's variables, with its order of precedence.
func clientFromEnvironment() (*client, error) {
	userCache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")
	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(userCache, "huggingface"))
	cacheDir, err := absolute(cmp.Or(os.Getenv("HF_HUB_CACHE"), filepath.Join(home, "hub")))
	if err != nil {
		return nil, fmt.Errorf("finding the Hugging Face cache: %w", err)
	}
	c := &client{
		endpoint:     strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"),
		token:        strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), savedToken(home))),
		cacheDir:     cacheDir,
		offline:      slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE"))),
		stallTimeout: time.Minute,
		firstBackoff: 500 * time.Millisecond,
	}
	if text := os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"); text != "" {
		seconds, err := strconv.ParseInt(text, 10, 32)
		if err != nil || seconds < 1 {
			return nil, fmt.Errorf("HF_HUB_DOWNLOAD_TIMEOUT is %q, not a positive number of seconds", text)
		}
		c.stallTimeout = time.Duration(seconds) * time.Second
	}
	return c, nil
}

// savedToken returns what `hf auth login` stored, if anything.
func savedToken(home string) string {
	path, err := absolute(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token")))
	if err != nil {
		return ""
	}
	token, _ := os.ReadFile(path)
	return string(token)
}

// absolute also expands a leading "~", as huggingface_hub does.
func absolute(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	return filepath.Abs(path)
}

// CacheDir returns the folder that models are downloaded into.
func CacheDir() (string, error) {
	c, err := clientFromEnvironment()
	if err != nil {
		return "", err
	}
	return c.cacheDir, nil
}
