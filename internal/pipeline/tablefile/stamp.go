package tablefile

import (
	"time"

	"golang.org/x/sys/unix"
)

// stamp tells one version of a file from another without reading it. The zero stamp is that of a missing file.
type stamp struct {
	inode     uint64
	size      int64
	isRegular bool
	modified  int64 // in nanoseconds since the epoch
	// changed is the time of the inode's last change. Unlike the time above, no program can set it back.
	changed int64
}

// stampOf follows symbolic links, so the stamp changes when Kubernetes swaps a link to a volume's folder.
func stampOf(path string) stamp {
	var status unix.Stat_t
	if err := unix.Stat(path, &status); err != nil {
		return stamp{}
	}
	return stamp{
		inode:     status.Ino,
		size:      status.Size,
		isRegular: status.Mode&unix.S_IFMT == unix.S_IFREG,
		modified:  status.Mtim.Nano(),
		changed:   status.Ctim.Nano(),
	}
}

// since returns from when the file has had the stamp, as far as its own clock is not ahead.
func (s stamp) since(now time.Time) time.Time { return time.Unix(0, min(s.changed, now.UnixNano())) }
