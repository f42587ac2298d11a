package session

// treapNode is the part of a session, or of a block of events, that links it into its key's tree.
type treapNode struct {
	first       order // of the first event; it orders the tree
	left, right uint32
	priority    uint32 // no child has a higher priority
	// These say which caches of the subtree are valid. Any change in the subtree clears them.
	isSummarized, isAccumulated bool
}

func (n *treapNode) invalidate() {
	n.isSummarized = false
	n.isAccumulated = false
}

// treaps works on trees whose nodes the function finds by slot. A tree is named by the slot
// of its root, and slot 0 is the empty tree. The nodes alone decide a tree's shape.
type treaps func(slot uint32) *treapNode

// around returns the last node that starts at or before an order, and the node after it. Either may be 0.
func (at treaps) around(root uint32, o order) (atOrBefore, after uint32) {
	for root != 0 {
		if n := at(root); o.before(n.first) {
			after = root
			root = n.left
		} else {
			atOrBefore = root
			root = n.right
		}
	}
	return atOrBefore, after
}

// next returns the node after a node, or 0.
func (at treaps) next(root, slot uint32) uint32 {
	_, after := at.around(root, at(slot).first)
	return after
}

// previous returns the node before a node, or 0.
func (at treaps) previous(root, slot uint32) (found uint32) {
	first := at(slot).first
	for root != 0 {
		if n := at(root); n.first.before(first) {
			found = root
			root = n.right
		} else {
			root = n.left
		}
	}
	return found
}

// earliest returns the first node of a tree, or 0.
func (at treaps) earliest(root uint32) (found uint32) {
	for ; root != 0; root = at(root).left {
		found = root
	}
	return found
}

// invalidate clears the caches of the subtrees that hold a node.
func (at treaps) invalidate(root, slot uint32) {
	for root != slot {
		n := at(root)
		n.invalidate()
		if at(slot).first.before(n.first) {
			root = n.left
		} else {
			root = n.right
		}
	}
	at(slot).invalidate()
}

// insert adds a node that is in no tree, and returns the new root.
func (at treaps) insert(root, slot uint32) uint32 {
	n := at(slot)
	n.left = 0
	n.right = 0
	n.invalidate()
	before, after := at.split(root, n.first)
	return at.join(at.join(before, slot), after)
}

// remove takes a node out of its tree, and returns the new root.
func (at treaps) remove(root, slot uint32) uint32 {
	n := at(root)
	n.invalidate()
	switch {
	case root == slot:
		return at.join(n.left, n.right)
	case at(slot).first.before(n.first):
		n.left = at.remove(n.left, slot)
	default:
		n.right = at.remove(n.right, slot)
	}
	return root
}

// split divides a tree into the nodes that start before an order, and the other nodes.
func (at treaps) split(root uint32, o order) (before, after uint32) {
	if root == 0 {
		return 0, 0
	}
	n := at(root)
	n.invalidate()
	if n.first.before(o) {
		n.right, after = at.split(n.right, o)
		return root, after
	}
	before, n.left = at.split(n.left, o)
	return before, root
}

// join unites two trees, of which the first is wholly before the second.
func (at treaps) join(before, after uint32) uint32 {
	if before == 0 || after == 0 {
		return before | after
	}
	if n := at(before); n.priority > at(after).priority {
		n.invalidate()
		n.right = at.join(n.right, after)
		return before
	}
	n := at(after)
	n.invalidate()
	n.left = at.join(before, n.left)
	return after
}
