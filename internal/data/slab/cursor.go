package slab

import "iter"

// CheckpointCursor tracks which entries of an append-only list belong in the next checkpoint: the new
// entries, and the older entries that a base has chosen to repeat. A base is spread over several checkpoints,
// and works from the end of the list towards its start.
type CheckpointCursor struct {
	// Invariant: chosen <= unswept <= saved. The base has yet to choose the entries [0, chosen). It has chosen, but
	// not yet written, the entries [chosen, unswept). The entries from saved on are new.
	chosen  int
	unswept int
	saved   int
}

// Saved returns how many entries have been in a checkpoint.
func (c *CheckpointCursor) Saved() int { return c.saved }

// MarkSaved records that the list has the given length, and that all its entries came from checkpoints.
func (c *CheckpointCursor) MarkSaved(length int) { *c = CheckpointCursor{saved: length} }

// BeginBase starts a base, which must repeat every saved entry.
func (c *CheckpointCursor) BeginBase() {
	c.chosen = c.saved
	c.unswept = c.saved
}

// Sweep chooses up to limit more entries for the base. It returns how many it chose, and whether none is left.
func (c *CheckpointCursor) Sweep(limit int) (taken int, complete bool) {
	taken = min(c.chosen, max(limit, 0))
	c.chosen -= taken
	return taken, c.chosen == 0
}

// Drain yields the index of each entry that belongs in the checkpoint, for a list of the given length. The entries
// count as written as soon as Drain returns.
func (c *CheckpointCursor) Drain(length int) iter.Seq[int] {
	was := *c
	c.unswept = c.chosen
	c.saved = length
	return func(yield func(int) bool) {
		for _, span := range [][2]int{{was.chosen, was.unswept}, {was.saved, length}} {
			for i := span[0]; i < span[1]; i++ {
				if !yield(i) {
					return
				}
			}
		}
	}
}
