package watermark

import (
	"encoding/binary"
	"math"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// AppendSection writes the whole Generator as a checkpoint's section, unless it has had no event.
// docs/internals.md gives the layout.
func (g *Generator) AppendSection(dst []byte) []byte {
	if g.front == None && g.jump.held == 0 {
		return dst
	}
	return wire.AppendSection(dst, wire.WatermarkGenerator, g.appendContent)
}

func (g *Generator) appendContent(dst []byte) []byte {
	d := &g.disorder
	for _, t := range []int64{g.front, g.reviewFront, d.periodStart} {
		dst = binary.AppendVarint(dst, t)
	}
	for _, n := range []int64{g.step, d.delay, int64(g.reviewed), int64(g.trust), int64(g.stalled)} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	dst = g.leader.append(dst)
	dst = g.lastDissenter.append(dst)
	dst = d.current.append(dst)
	dst = d.previous.append(dst)
	return g.jump.append(dst)
}

func (d Device) append(dst []byte) []byte {
	return binary.AppendUvarint(dst, uint64(d.QueryKey)<<32|uint64(d.RecordKey))
}

func (j *jump) append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(j.held))
	if j.held == 0 {
		return dst
	}
	for _, t := range j.candidates() {
		dst = binary.AppendVarint(dst, t)
	}
	for _, n := range []int{j.votes, j.dissents, j.repeats} {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	dst = binary.AppendUvarint(dst, uint64(j.lead))
	dst = binary.AppendUvarint(dst, uint64(value.Bool(j.unbroken).Bits))
	return j.proposer.append(dst)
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
	g.trust = int(readAtMost(r, maxDoubted))
	g.stalled = int(readAtMost(r, maxCount))
	g.leader = readDevice(r)
	g.lastDissenter = readDevice(r)
	d.current.read(r)
	d.previous.read(r)
	g.jump.read(r, g.front)

	hasReview := g.reviewFront != None
	if d.delay < MinDelay || g.reviewFront > g.front || hasReview != (g.front != None) {
		r.Fail()
	}
	return r.End()
}

func readDevice(r *wire.Reader) Device {
	both := r.Uvarint()
	return Device{QueryKey: uint32(both >> 32), RecordKey: uint32(both)}
}

func (j *jump) read(r *wire.Reader, front int64) {
	j.held = int(readAtMost(r, maxVotes))
	if j.held == 0 {
		return
	}
	for i := range j.held {
		j.times[i] = readTime(r)
		if j.times[i] <= front {
			r.Fail()
		}
	}
	j.votes = int(readAtMost(r, maxCount))
	j.dissents = int(readAtMost(r, maxCount))
	j.repeats = int(readAtMost(r, maxRepeats-1))
	j.lead = readAtMost(r, timetext.Latest-timetext.Earliest)
	j.unbroken = readAtMost(r, 1) == 1
	j.proposer = readDevice(r)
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
