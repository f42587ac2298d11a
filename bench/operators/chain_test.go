//go:build linux

package operators

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// baseBytes is how much of a base one checkpoint carries.
const baseBytes = 4 << 20

// chain keeps an operator's checkpoints as statestore.Chain does: a base starts when the deltas outweigh the last.
type chain struct {
	sections [][]byte
	baseEnd  int // the sections before this index are the last complete base
	inBase   bool
	newBase  int // the index at which the base in progress starts

	longest [][]byte // the most that a restore would have had to read
	written int      // the bytes of all sections so far
	buffer  []byte
}

// newChain touches the buffer, so that no checkpoint pays for fresh pages.
func newChain() *chain { return &chain{buffer: slices.Repeat([]byte{1}, 32<<20)} }

// extend takes a checkpoint, and returns the CPU time of the operator's part in that.
func (c *chain) extend(op operator.Checkpointer) time.Duration {
	before := cpuTime()
	if !c.inBase && bytesOf(c.sections[c.baseEnd:]) > bytesOf(c.sections[:c.baseEnd]) {
		op.BeginBase()
		c.inBase = true
		c.newBase = len(c.sections)
	}
	completesBase := c.inBase && op.SweepBase(baseBytes)
	c.buffer = op.AppendChanges(c.buffer[:0])
	spent := cpuTime() - before

	c.sections = append(c.sections, slices.Clone(c.buffer))
	c.written += len(c.buffer)
	if completesBase {
		c.sections = slices.Clone(c.sections[c.newBase:])
		c.baseEnd = len(c.sections)
		c.inBase = false
	}
	if bytesOf(c.sections) > bytesOf(c.longest) {
		c.longest = c.sections
	}
	return spent
}

func bytesOf(sections [][]byte) (bytes int) {
	for _, section := range sections {
		bytes += len(section)
	}
	return bytes
}

func restore(op operator.Operator, sections [][]byte) error {
	for _, section := range sections {
		if err := op.ReadSection(operator.Stored{Section: wire.NewReader(section).Section()}); err != nil {
			return err
		}
	}
	return op.FinishRestore()
}
