package resume

import "github.com/sessionizer/sessionizer/internal/task"

// OldReceivers returns the partitions of a shuffle that a replica of release 6763c9c may still be reading. That
// release cannot restore a task that this release has committed. The commits are the latest known, or nil.
func (t *Topology) OldReceivers(shuffle int, commits *task.Commits) (partitions []int32) {
	if !t.Claims.hasFirstRelease() {
		return nil
	}
	for _, receiver := range t.Layout.Shuffles[shuffle].Receivers {
		isUpgraded := t.Claims.Has(receiver) && !t.Claims[receiver].PipelineID.IsOfFirstRelease()
		if commits != nil {
			commit := (*commits)[receiver]
			isUpgraded = isUpgraded || commit.HasStatus && !commit.IsOfFirstRelease
		}
		if !isUpgraded {
			partitions = append(partitions, receiver.Number)
		}
	}
	return partitions
}

// hasFirstRelease reports whether release 6763c9c made the last commit of any task that is not retired.
func (c Claims) hasFirstRelease() bool {
	for _, pointer := range c {
		if !pointer.Retired && pointer.PipelineID.IsOfFirstRelease() {
			return true
		}
	}
	return false
}
