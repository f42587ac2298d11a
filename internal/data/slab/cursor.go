package slab

import "iter"

// Cursor knows which entries of a list that only grows belong in the next
// checkpoint: the new ones, and the older ones that a base has chosen to repeat.
type Cursor struct {
	// The base has yet to choose those before chosen, and to write those from
	// there up to unswept. Those from saved on are new.
	chosen, unswept, saved int
}

// Saved returns how many entries have been in a checkpoint.
func (c *Cursor) Saved() int { return c.saved }

// MarkSaved says that the list has so many entries, all from checkpoints.
func (c *Cursor) MarkSaved(length int) { *c = Cursor{saved: length} }

// BeginBase starts a base, which must repeat every saved entry.
func (c *Cursor) BeginBase() {
	c.chosen = c.saved
	c.unswept = c.saved
}

// Sweep chooses up to so many entries for the base. It returns their number, and
// whether none is left.
func (c *Cursor) Sweep(most int) (taken int, complete bool) {
	taken = min(c.chosen, max(most, 0))
	c.chosen -= taken
	return taken, c.chosen == 0
}

// Drain yields the index of each entry for the checkpoint, and counts all as written.
func (c *Cursor) Drain(length int) iter.Seq[int] {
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
