package session

import "github.com/sessionizer/sessionizer/internal/data/slab"

// A key's sessions form a treap, ordered by time. Nearly every key has one or two
// sessions, but under a long WATERMARK_DELAY a key can have very many. A tree is
// named by the slot of its root, and slot 0 is the empty tree.

// children names the two trees below a node.
type children struct{ left, right uint32 }

// branches holds the children of the nodes that have any, which few do.
type branches struct {
	children slab.Array[children]
	pool     slab.Pool
}

func (b *branches) bytes() int { return b.children.Bytes() + b.pool.Bytes() }

func (b *branches) of(n *node) children {
	if n.branch == 0 {
		return children{}
	}
	return *b.children.At(n.branch)
}

func (b *branches) set(n *node, left, right uint32) {
	if left == 0 && right == 0 {
		if n.branch != 0 {
			b.pool.Recycle(n.branch)
			n.branch = 0
		}
		return
	}
	if n.branch == 0 {
		n.branch = b.pool.Take()
		b.children.Grow(n.branch + 1)
	}
	*b.children.At(n.branch) = children{left: left, right: right}
}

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
			root = o.branches.of(n).left
		} else {
			root = o.branches.of(n).right
		}
	}
	return found
}

// insert adds a session with no children to a tree, and returns the new root.
func (o *plain) insert(root, slot uint32) uint32 {
	before, after := o.split(root, o.nodes.At(slot).start)
	return o.join(o.join(before, slot), after)
}

// remove takes a session out of its tree, leaves it with no children, and returns the new root.
func (o *plain) remove(root, slot uint32) uint32 {
	n := o.nodes.At(root)
	below := o.branches.of(n)
	switch {
	case root == slot:
		o.branches.set(n, 0, 0)
		return o.join(below.left, below.right)
	case o.nodes.At(slot).start < n.start:
		o.branches.set(n, o.remove(below.left, slot), below.right)
	default:
		o.branches.set(n, below.left, o.remove(below.right, slot))
	}
	return root
}

// split divides a tree into the sessions that start before t, and the other sessions.
func (o *plain) split(root uint32, t int64) (before, after uint32) {
	if root == 0 {
		return 0, 0
	}
	n := o.nodes.At(root)
	below := o.branches.of(n)
	if n.start < t {
		before, after = o.split(below.right, t)
		o.branches.set(n, below.left, before)
		return root, after
	}
	before, after = o.split(below.left, t)
	o.branches.set(n, after, below.right)
	return before, root
}

// join unites two trees, of which the first is wholly before the second.
func (o *plain) join(before, after uint32) uint32 {
	switch {
	case before == 0 || after == 0:
		return before | after
	case priority(before) > priority(after):
		n := o.nodes.At(before)
		below := o.branches.of(n)
		o.branches.set(n, below.left, o.join(below.right, after))
		return before
	}
	n := o.nodes.At(after)
	below := o.branches.of(n)
	o.branches.set(n, o.join(before, below.left), below.right)
	return after
}

// appendTree appends the slots of a tree, in order of time.
func (o *plain) appendTree(dst []uint32, root uint32) []uint32 {
	if root == 0 {
		return dst
	}
	below := o.branches.of(o.nodes.At(root))
	dst = o.appendTree(dst, below.left)
	return o.appendTree(append(dst, root), below.right)
}
