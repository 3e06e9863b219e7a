// Package featurecache keeps a frozen image encoder's output on disk, across epochs and runs.
//
// The cache is only a shortcut. An entry that is damaged is a miss, and one that cannot be written is dropped.
package featurecache

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Key names an entry. It must be a hash of everything that decides the entry's bytes.
type Key [sha256.Size]byte

func (k Key) String() string { return hex.EncodeToString(k[:]) }

// Cache is a folder of entries with a bound on its size. A nil Cache holds nothing.
// Get may be called from any goroutine, and Put from one at a time.
type Cache struct {
	dir   string
	room  int64         // bytes left under the limit
	spare []fs.FileInfo // entries that this run does not need, oldest first
}

// Open returns the cache in dir, for a run that will ask for the wanted keys. It holds at most
// limit bytes, and grows by at most half the disk's free space. Each of the run's writers gets a share of that.
//
// When the cache is full, other runs' entries make way and this run's stay: an epoch visits every
// image before any repeats, so evicting the least recently used would never hit.
func Open(dir string, limit int64, writers int, wanted []Key) (*Cache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	needed := make(map[string]bool, len(wanted))
	for _, key := range wanted {
		needed[key.String()] = true
	}
	c := &Cache{dir: dir, room: limit}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			c.room -= info.Size()
			if !needed[info.Name()] {
				c.spare = append(c.spare, info)
			}
		}
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return nil, err
	}
	c.room = min(c.room, int64(disk.Bavail)*disk.Bsize/2) // checkpoints may need the same disk
	c.room /= int64(writers)
	slices.SortFunc(c.spare, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return c, nil
}

// Get returns an entry, or nil.
func (c *Cache) Get(key Key) []byte {
	if c == nil {
		return nil
	}
	stored, err := os.ReadFile(filepath.Join(c.dir, key.String()))
	end := len(stored) - crc32.Size
	if err != nil || end <= 0 || crc32.ChecksumIEEE(stored[:end]) != binary.LittleEndian.Uint32(stored[end:]) {
		return nil
	}
	return stored[:end]
}

// Put stores an entry if there is room. Its checksum keeps readers from a half-written one.
func (c *Cache) Put(key Key, data []byte) {
	size := int64(len(data) + crc32.Size)
	for c.room < size && len(c.spare) > 0 {
		if os.Remove(filepath.Join(c.dir, c.spare[0].Name())) == nil { // or else another writer took its room
			c.room += c.spare[0].Size()
		}
		c.spare = c.spare[1:]
	}
	if c.room < size {
		return
	}
	path := filepath.Join(c.dir, key.String())
	stored := binary.LittleEndian.AppendUint32(slices.Clip(data), crc32.ChecksumIEEE(data))
	if err := os.WriteFile(path, stored, 0o600); err != nil {
		_ = os.RemoveAll(c.dir) // the disk may be full, and checkpoints matter more
		c.room, c.spare = 0, nil
		return
	}
	c.room -= size
}
