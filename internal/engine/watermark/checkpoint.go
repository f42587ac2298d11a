package watermark

import (
	"encoding/binary"
	"math"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// AppendSection writes the whole Generator as a checkpoint's section, unless it has had no event.
// docs/internals.md gives the layout.
func (g *Generator) AppendSection(dst []byte) []byte {
	if g.front == None && g.held == 0 {
		return dst
	}
	return wire.AppendSection(dst, wire.WatermarkGenerator, g.appendContent)
}

func (g *Generator) appendContent(dst []byte) []byte {
	d := &g.disorder
	for _, t := range []int64{g.front, g.reviewFront, d.periodStart} {
		dst = binary.AppendVarint(dst, t)
	}
	for _, n := range []int64{g.step, d.delay, int64(g.reviewed), int64(g.support), int64(g.dissent)} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	dst = d.current.append(dst)
	dst = d.previous.append(dst)

	dst = binary.AppendUvarint(dst, uint64(g.held))
	for _, t := range g.candidates[:g.held] {
		dst = binary.AppendVarint(dst, t)
	}
	return dst
}

func (h *histogram) append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(h.events))
	for _, count := range h.behind {
		dst = binary.AppendUvarint(dst, uint64(count))
	}
	return dst
}

// maxCount bounds every stored count, so that no sum of them overflows.
const maxCount = math.MaxInt64 >> 8

// Restore reads the content of the section that AppendSection wrote.
func (g *Generator) Restore(content []byte) error {
	r := wire.NewReader(content)
	*g = New()
	d := &g.disorder

	g.front = readTime(r)
	g.reviewFront = readTime(r)
	d.periodStart = readTime(r)
	g.step = readAtMost(r, timetext.Latest-timetext.Earliest)
	d.delay = readAtMost(r, MaxDelay)
	g.reviewed = int(readAtMost(r, reviewEvents-1))
	g.support = int(readAtMost(r, maxCount))
	g.dissent = int(readAtMost(r, maxCount))
	d.current.read(r)
	d.previous.read(r)

	g.held = int(readAtMost(r, maxConfirmations))
	for i := range g.held {
		g.candidates[i] = readTime(r)
		if g.candidates[i] <= g.front+MinDelay {
			r.Fail()
		}
	}

	hasReview := g.reviewFront != None
	if d.delay < MinDelay || g.reviewFront > g.front || hasReview != (g.front != None) {
		r.Fail()
	}
	return r.End()
}

func (h *histogram) read(r *wire.Reader) {
	h.events = readAtMost(r, maxCount)
	for i := range h.behind {
		h.behind[i] = readAtMost(r, maxCount)
	}
}

// readTime reads an event's time, or None.
func readTime(r *wire.Reader) int64 {
	t := r.Varint()
	if t != None && (t < timetext.Earliest || t > timetext.Latest) {
		r.Fail()
		return None
	}
	return t
}

func readAtMost(r *wire.Reader, limit int64) int64 {
	n := r.Uvarint()
	if n > uint64(limit) {
		r.Fail()
		return 0
	}
	return int64(n)
}
