package session

// A key's sessions form a treap, ordered by time. Nearly every key has one or two
// sessions, but under a long WATERMARK_DELAY a key can have very many. A tree is
// named by the slot of its root, and slot 0 is the empty tree.

// priority scrambles a slot's number. A parent's priority is above its children's.
func priority(slot uint32) uint32 {
	slot = (slot ^ slot>>16) * 0x7feb352d
	slot = (slot ^ slot>>15) * 0x846ca68b
	return slot ^ slot>>16
}

// firstEndingAfter returns the slot of the earliest session whose end is above t, or 0.
func (o *plain) firstEndingAfter(root uint32, t int64) (found uint32) {
	for root != 0 {
		if n := o.nodes.At(root); n.end > t {
			found = root
			root = n.left
		} else {
			root = n.right
		}
	}
	return found
}

// insert adds a session with no children to a tree, and returns the new root.
func (o *plain) insert(root, slot uint32) uint32 {
	before, after := o.split(root, o.nodes.At(slot).start)
	return o.join(o.join(before, slot), after)
}

// remove takes a session out of its tree, and returns the new root.
func (o *plain) remove(root, slot uint32) uint32 {
	n := o.nodes.At(root)
	switch {
	case root == slot:
		return o.join(n.left, n.right)
	case o.nodes.At(slot).start < n.start:
		n.left = o.remove(n.left, slot)
	default:
		n.right = o.remove(n.right, slot)
	}
	return root
}

// split divides a tree into the sessions that start before t, and the other sessions.
func (o *plain) split(root uint32, t int64) (before, after uint32) {
	if root == 0 {
		return 0, 0
	}
	n := o.nodes.At(root)
	if n.start < t {
		n.right, after = o.split(n.right, t)
		return root, after
	}
	before, n.left = o.split(n.left, t)
	return before, root
}

// join unites two trees, of which the first is wholly before the second.
func (o *plain) join(before, after uint32) uint32 {
	switch {
	case before == 0 || after == 0:
		return before | after
	case priority(before) > priority(after):
		n := o.nodes.At(before)
		n.right = o.join(n.right, after)
		return before
	}
	n := o.nodes.At(after)
	n.left = o.join(before, n.left)
	return after
}

// appendTree appends the slots of a tree, in order of time.
func (o *plain) appendTree(dst []uint32, root uint32) []uint32 {
	if root == 0 {
		return dst
	}
	n := o.nodes.At(root)
	dst = o.appendTree(dst, n.left)
	return o.appendTree(append(dst, root), n.right)
}
