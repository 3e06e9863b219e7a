// Package hostmemory reads how much memory Linux gives this process, in bytes.
package hostmemory

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
)

// Resident returns what the process holds, and the most that it has held.
func Resident() (now, peak int) {
	now, _ = number("/proc/self/status", "VmRSS:")
	peak, _ = number("/proc/self/status", "VmHWM:")
	return now << 10, peak << 10
}

// Available returns what it could still take, within the limits of its container or job.
func Available() int { return available("/proc", "/sys/fs/cgroup") }

func available(proc, cgroups string) int {
	least := math.MaxInt
	if kibibytes, known := number(filepath.Join(proc, "meminfo"), "MemAvailable:"); known {
		least = kibibytes << 10
	}
	memberships, _ := os.ReadFile(filepath.Join(proc, "self", "cgroup"))
	for line := range strings.Lines(string(memberships)) {
		root, limitFile, usedKey := cgroups, "memory.max", "anon "
		group, unified := strings.CutPrefix(strings.TrimSpace(line), "0::")
		if !unified {
			_, group, _ = strings.Cut(strings.TrimSpace(line), ":memory:")
			root, limitFile, usedKey = filepath.Join(cgroups, "memory"), "memory.limit_in_bytes", "total_rss "
		}
		for ; strings.HasPrefix(group, "/"); group = strings.TrimSuffix(filepath.Dir(group), group) {
			if limit, limited := number(filepath.Join(root, group, limitFile), ""); limited {
				used, _ := number(filepath.Join(root, group, "memory.stat"), usedKey)
				least = min(least, limit-used)
			}
		}
	}
	return least
}

// number reads the one after a line's prefix.
func number(path, prefix string) (value int, found bool) {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if rest, matches := strings.CutPrefix(line, prefix); matches {
			_, err := fmt.Sscan(rest, &value)
			return value, err == nil
		}
	}
	return 0, false
}
