package rulefile

import (
	"context"
	"crypto/sha256"
	"os"
	"time"
)

const (
	// pollEvery is how often the file is looked at. Polling, unlike file events,
	// sees through symbolic links, bind mounts and network file systems.
	pollEvery = 200 * time.Millisecond
	// quietPolls is how many times in a row a changed file must look the same to count as written.
	quietPolls = 3
)

// watch calls changed each time the file has come to rest with other contents than
// those last reported, until ctx ends. A file that has gone or cannot be read is such a change.
func watch(ctx context.Context, path string, reported [sha256.Size]byte, polls <-chan time.Time, changed func()) {
	for seen, quiet := stat(path), 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-polls:
		}
		if now := stat(path); !alike(now, seen) {
			seen, quiet = now, 0
		} else if quiet++; quiet == quietPolls {
			if sum := digest(path); sum != reported {
				reported = sum
				changed()
			}
		}
	}
}

// stat returns nil for a file that is not there.
func stat(path string) os.FileInfo {
	info, _ := os.Stat(path) // Read reports the error, once the change is seen
	return info
}

func alike(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

// digest is zero for a file that cannot be read, or that is a pipe, which reading would drain.
func digest(path string) (sum [sha256.Size]byte) {
	if info := stat(path); info == nil || !info.Mode().IsRegular() {
		return sum
	}
	if text, err := contents(path); err == nil {
		sum = sha256.Sum256(text)
	}
	return sum
}
