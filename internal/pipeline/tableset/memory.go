package tableset

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/sql/table"
)

// These are percentages of the memory that Go may use within the limit.
const (
	// maxShare is what the tables and the GeoIP file may fill. A table is replaced by a second copy, when its file has
	// changed or its old versions are dropped.
	maxShare = 50
	// reloadShare is what the whole process may fill while it reads a file again. It is below the share at which a
	// task must wait.
	reloadShare = 80
	// spareShare lies between the share at which a task must wait, and that at which the process may pass its limit.
	spareShare = 25
)

// Bytes returns the memory of the tables.
func (s *Set) Bytes() int64 {
	if s == nil {
		return 0
	}
	return s.bytesOf(func(*table.Table) bool { return true })
}

// CopyBytes returns how much memory should be kept free for the copy that drops a topic's old versions. That copy
// has up to two thirds of a table, and nearly all of one that has filled its share. The rest fits in the spareShare.
func (s *Set) CopyBytes() int64 {
	if !s.HasTopics() {
		return 0
	}
	return s.reserveFor(s.bytesOf(func(t *table.Table) bool { return !t.IsFile }))
}

func (s *Set) reserveFor(topicBytes int64) int64 {
	return max(topicBytes/3, topicBytes-s.share(spareShare))
}

func (s *Set) fileBytes() int64 { return s.bytesOf(func(t *table.Table) bool { return t.IsFile }) }

func (s *Set) bytesOf(chosen func(*table.Table) bool) (bytes int64) {
	for _, t := range s.pipe.Job.Plan.Tables {
		if chosen(t.Table) {
			bytes += int64(t.Stats().Bytes)
		}
	}
	return bytes
}

func (s *Set) share(percent int64) int64 { return s.options.Memory.Budget() / 100 * percent }

// exceeds reports whether more bytes would take the process beyond a share. It collects the garbage only if it must.
func (s *Set) exceeds(percent, moreBytes int64) bool {
	gauge := s.options.Memory
	room := s.share(percent) - moreBytes
	return gauge.Limit > 0 && gauge.Used(false) > room && gauge.Used(true) > room
}

// checkRoom fails if a file that is being read cannot have more bytes.
func (s *Set) checkRoom(moreBytes, growth int64) error {
	isFirstLoad := s.files.Load() == nil
	if isFirstLoad && s.exceeds(maxShare, moreBytes) || !isFirstLoad && s.outgrowsShare(growth+moreBytes) {
		return fmt.Errorf("it does not fit in memory. %s", s.advice())
	}
	if s.exceeds(reloadShare, moreBytes) {
		return fmt.Errorf("it does not fit in memory beside the state and the copy that is in use, within the limit "+
			"of %s. Raise SESSIONIZER_MEMORY_LIMIT and the container's memory", size(s.options.Memory.Limit))
	}
	return nil
}

// outgrowsShare reports whether the tables, with more bytes, would be too large for the next start.
func (s *Set) outgrowsShare(moreBytes int64) bool {
	return s.options.Memory.Limit > 0 && s.otherBytes+s.Bytes()+moreBytes > s.share(maxShare)
}

// measureFiles follows the first load of the files, and fails if they have taken more than their share.
func (s *Set) measureFiles() error {
	if s.options.Memory.Limit == 0 {
		return nil
	}
	used := s.options.Memory.Used(true)
	s.otherBytes = max(0, used-s.fileBytes())
	if used > s.share(maxShare) {
		return config.Errorf("the query's files do not fit in memory, where they take %s. %s", size(used), s.advice())
	}
	return nil
}

// roomForTopics returns how much the tables that are topics may take together.
func (s *Set) roomForTopics() int { return int(s.share(maxShare) - s.otherBytes - s.fileBytes()) }

// explain adds advice to the error for a topic that is too large. It returns any other error as it is.
func (s *Set) explain(err error) error {
	if _, isTooLarge := errors.AsType[*table.TooLargeError](err); isTooLarge {
		return retry.Fatal(fmt.Errorf("%w. %s", err, s.advice()))
	}
	return err
}

func (s *Set) advice() string {
	return fmt.Sprintf("Each replica holds its tables and its GeoIP file whole, and they may take %s of its limit "+
		"of %s. Raise SESSIONIZER_MEMORY_LIMIT and the container's memory, or name fewer of a table's columns",
		size(s.share(maxShare)), size(s.options.Memory.Limit))
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
