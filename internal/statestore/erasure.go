package statestore

// The checkpoint that stores an erasure names the key that it removes, and any earlier checkpoint may hold that key.
// So the stores have the key until a base that begins after that checkpoint is complete, and has been trimmed to.
// That is a purge. The pointer says that one is owed, so the debt outlasts a crash and a hand-over.

// NoteErasure follows each Freeze. It says whether that checkpoint stores an erasure.
func (c *Chain) NoteErasure(erased bool) {
	switch {
	case erased:
		c.pointer.Erased = c.pointer.Last
	case !c.OwesPurge():
		c.pointer.Erased = 0
	}
}

// OwePurge makes the task that goes on from the pointer delete all that its partition of the journal has so far.
func (p *Pointer) OwePurge() { p.Erased = p.Last }

// HoldsErased reports whether a checkpoint on the chain may have an erased key.
func (c *Chain) HoldsErased() bool { return c.pointer.Erased >= c.pointer.First }

// OwesPurge reports whether the stores may have an erased key: on the chain, or in what has yet to be trimmed.
func (c *Chain) OwesPurge() bool { return c.pointer.Erased != 0 && (c.HoldsErased() || c.NeedsTrim()) }
