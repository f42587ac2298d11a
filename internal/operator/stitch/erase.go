package stitch

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Erase takes a person for the key. A device loses all its events. A user is erased from every device, with the rows
// that would be that user's if no further event came. It appends no result, since no row is revised.
func (o *Operator) Erase(person string, _ *operator.Output) {
	user, isUser := strings.CutPrefix(person, expr.UserPrefix)
	if !isUser {
		for _, slot := range o.eventsOf(o.findDevice(person)) {
			o.drop(slot)
		}
		return
	}

	if o.users == nil {
		o.indexUsers()
	}
	for mark := o.users.First(user); mark != 0; mark = o.users.First(user) {
		o.eraseUserFrom(o.events.At(mark).device, user)
	}
}

// eraseUserFrom removes a user's marks and rows from a device. A queued mark leaves a reset, so that the user's time
// on a shared device does not pass to another user.
func (o *Operator) eraseUserFrom(device uint32, user string) {
	slots := o.eventsOf(device)
	slices.SortStableFunc(slots, func(a, b uint32) int { return compareEntries(o.entryOf(a), o.entryOf(b)) })
	isUsers := func(mark uint32) bool {
		return mark != 0 && o.events.At(mark).identifies() && o.userTextOf(mark) == user
	}

	for i, mark := range o.marksTakenBy(slots) {
		if isUsers(mark) {
			o.dropKeepingReset(slots[i])
		}
	}
	for _, slot := range slots {
		if !isUsers(slot) {
			continue
		}
		if o.events.At(slot).place == queued {
			o.makeCut(slot)
		} else {
			o.drop(slot)
		}
	}
}

// leaveReset takes an event that an erasure has overtaken. The event leaves the reset that the erasure would have left
// in its place. A straggler has no mark, and so leaves only a reset of its own.
func (o *Operator) leaveReset(in incoming) {
	e := event{time: in.Times[in.row], position: in.Positions[in.row], resets: true}
	cuts := e.time >= o.Watermark() || in.isTrue(plan.ResetValue)
	if !cuts || in.user().IsNull() || !strings.HasPrefix(in.key(), expr.DevicePrefix) {
		return
	}
	found := o.index.Find(in.keyHash, in.key())
	if found.Slot != 0 && o.isLimited && o.devices.At(found.Slot).events >= maxWithResets {
		return
	}
	e.device = o.deviceAt(found, in.keyHash, in.key())
	o.queue.add(o.entryOf(o.add(e, "")))
}

// dropKeepingReset removes a row. One that resets is still queued, and goes on resetting.
func (o *Operator) dropKeepingReset(row uint32) {
	if o.events.At(row).resets {
		o.makeCut(row)
	} else {
		o.drop(row)
	}
}

// marksTakenBy returns, for each of a device's events in order, the mark that it would take if no further event came.
// That is 0 for a mark, and for a row with no link.
func (o *Operator) marksTakenBy(slots []uint32) []uint32 {
	taken := make([]uint32, len(slots))
	var before *event // the last mark or reset
	var beforeSlot uint32
	firstRow := 0 // after that
	for i, slot := range slots {
		e := o.events.At(slot)
		if e.isRow && o.reaches(before, e.time) {
			taken[i] = beforeSlot
		}
		if e.isRow && !e.resets {
			continue
		}

		for row := firstRow; row < i && e.identifies(); row++ {
			if e.time <= o.deadlineAfter(before, o.events.At(slots[row])) {
				taken[row] = slot
			}
		}
		before = e
		beforeSlot = slot
		firstRow = i + 1
	}
	return taken
}

// indexUsers lists each user's marks. Only erasures need that, so the first of those calls it.
func (s *store) indexUsers() {
	s.users = slab.NewMultiIndex(s.userTextOf)
	for slot, e := range s.allEvents {
		if e.identifies() {
			s.users.Add(slot)
		}
	}
}
