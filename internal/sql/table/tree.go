package table

// links are a version's children in a tree. 0 stands for no child.
type links struct{ older, newer uint32 }

// tree orders versions from older to newer, as a treap: a search tree in which no version has a higher priority than
// its parent. Its depth is logarithmic in whatever order the versions arrive. One tree value serves many roots.
type tree struct {
	history *history
	linksOf func(slot uint32) *links
	// summarize, unless it is nil, is called for each version whose subtree has changed, children first.
	summarize func(slot uint32)
}

// priority scrambles a slot's bits.
func priority(slot uint32) uint64 {
	const odd = 0x9e3779b97f4a7c15
	mixed := uint64(slot) * odd
	mixed = (mixed ^ mixed>>32) * odd
	return mixed ^ mixed>>32
}

// neighbours returns the versions under a root that come just before and just after another version, or 0.
func (t *tree) neighbours(root, slot uint32) (before, after uint32) {
	for root != 0 {
		if t.history.isBefore(slot, root) {
			after = root
			root = t.linksOf(root).older
		} else {
			before = root
			root = t.linksOf(root).newer
		}
	}
	return before, after
}

// insert adds a version that has no children, and returns the new root.
func (t *tree) insert(root, slot uint32) uint32 {
	if root == 0 || priority(slot) > priority(root) {
		*t.linksOf(slot) = t.split(root, slot)
		t.changed(slot)
		return slot
	}

	child := t.childToward(root, slot)
	*child = t.insert(*child, slot)
	t.changed(root)
	return root
}

// split divides the versions under a root into those that are older than another version, and those that are newer.
func (t *tree) split(root, slot uint32) (halves links) {
	if root == 0 {
		return links{}
	}

	children := t.linksOf(root)
	if t.history.isBefore(slot, root) {
		halves = t.split(children.older, slot)
		children.older = halves.newer
		halves.newer = root
	} else {
		halves = t.split(children.newer, slot)
		children.newer = halves.older
		halves.older = root
	}
	t.changed(root)
	return halves
}

// refresh summarizes a version under a root again, and then its ancestors.
func (t *tree) refresh(root, slot uint32) {
	if root != slot {
		t.refresh(*t.childToward(root, slot), slot)
	}
	t.changed(root)
}

// childToward returns the link of a parent that leads to where a version belongs.
func (t *tree) childToward(parent, slot uint32) *uint32 {
	if t.history.isBefore(slot, parent) {
		return &t.linksOf(parent).older
	}
	return &t.linksOf(parent).newer
}

func (t *tree) changed(slot uint32) {
	if t.summarize != nil {
		t.summarize(slot)
	}
}
