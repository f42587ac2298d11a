package service

import (
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

type partitions = map[record.Partition]bool

// simGroup is a model of the coordinator of a cooperative group.
type simGroup struct {
	generation  int32
	rebalancing bool
	seats       []*simSeat
	ids         int
}

// simSeat is a member as the coordinator knows it.
type simSeat struct {
	id, instance      string
	client            *simReplica
	joined, toSync    bool
	claimed, assigned partitions
}

func (g *simGroup) seat(chosen func(*simSeat) bool) *simSeat {
	if i := slices.IndexFunc(g.seats, chosen); i >= 0 {
		return g.seats[i]
	}
	return nil
}

func (g *simGroup) admits(m consume.Member) *kerr.Error {
	switch {
	case g.seat(func(s *simSeat) bool { return s.id == m.ID }) == nil:
		return kerr.UnknownMemberID
	case m.Generation != g.generation:
		return kerr.IllegalGeneration
	}
	return nil
}

func (g *simGroup) evict(chosen func(*simSeat) bool) {
	before := len(g.seats)
	g.seats = slices.DeleteFunc(g.seats, chosen)
	g.rebalancing = g.rebalancing || len(g.seats) < before
}

func (g *simGroup) allJoined() bool {
	return g.rebalancing && len(g.seats) > 0 && g.seat(func(s *simSeat) bool { return !s.joined }) == nil
}

// balance starts a generation. A partition that is to move is first given to nobody.
func (w *simWorld) balance() {
	g := &w.group
	g.generation++
	g.rebalancing = false
	for _, s := range g.seats {
		s.joined = false
		s.toSync = true
		s.assigned = partitions{}
	}
	for _, p := range w.layout.Partitions() {
		owner := g.seat(func(s *simSeat) bool { return s.claimed[p] })
		if owner == nil {
			pick(w, g.seats).assigned[p] = true
		} else if !w.chance(0.1) {
			owner.assigned[p] = true
		}
	}
}

// simMember is the client's side, with the product's Terms.
type simMember struct {
	consume.Terms
	id         string
	generation int32
	owned      partitions
	rejoin     bool
	callbacks  []func() consume.Assignment // yet to start
	offered    *consume.Assignment         // to the main loop
	waiting    bool                        // for its Done
}

func (*simMember) Assignments() <-chan consume.Assignment { return nil }

func (*simMember) Failures() <-chan error { return nil }

// heartbeat is the client's next step in the group.
func (r *simReplica) heartbeat() {
	g := &r.world.group
	m := &r.member
	seat := g.seat(func(s *simSeat) bool { return s.id == m.id })
	namesake := g.seat(func(s *simSeat) bool { return s.instance != "" && s.instance == r.instance })
	switch {
	case len(m.callbacks) > 0:
		next := m.callbacks[0]()
		next.Done = func() { m.waiting = false }
		m.callbacks = m.callbacks[1:]
		m.offered = &next
		m.waiting = true
	case m.id == "":
		g.ids++
		m.id = fmt.Sprint("member ", g.ids)
		seat = namesake
		if seat == nil {
			seat = &simSeat{instance: r.instance}
			g.seats = append(g.seats, seat)
			g.rebalancing = true
		}
		// A static member takes its seat back with no rebalance, and then forces one.
		seat.id = m.id
		seat.client = r
		seat.claimed = nil
		seat.joined = g.rebalancing
		seat.toSync = !g.rebalancing
		m.rejoin = !g.rebalancing
	case seat == nil && namesake != nil:
		r.kill()
	case seat == nil:
		m.id = ""
		m.owned = nil
		m.callbacks = append(m.callbacks, func() consume.Assignment { return consume.Assignment{Term: m.End()} })
	case seat.toSync && g.rebalancing && r.world.chance(0.5): // too late for that generation
		seat.toSync = false
	case seat.toSync:
		seat.toSync = false
		m.generation = g.generation
		kept := maps.Clone(m.owned)
		maps.DeleteFunc(kept, func(p record.Partition, _ bool) bool { return !seat.assigned[p] })
		if len(kept) < len(m.owned) {
			m.rejoin = true
			m.callbacks = append(m.callbacks, m.owning(kept))
		}
		m.callbacks = append(m.callbacks, m.owning(seat.assigned))
	case !seat.joined && (g.rebalancing || m.rejoin):
		seat.joined = true
		seat.claimed = m.owned
		g.rebalancing = true
		m.rejoin = false
	}
}

func (m *simMember) owning(owned partitions) func() consume.Assignment {
	return func() consume.Assignment {
		m.owned = owned
		term := m.Observe(consume.Member{ID: m.id, Generation: m.generation})
		return consume.Assignment{Partitions: owned, Term: term, Joined: true}
	}
}

// mayHeartbeat reports whether a heartbeat would do anything.
func (r *simReplica) mayHeartbeat() bool {
	m := &r.member
	if m.waiting {
		return false
	}
	g := &r.world.group
	seat := g.seat(func(s *simSeat) bool { return s.id == m.id })
	if len(m.callbacks) > 0 || seat == nil || seat.toSync {
		return true
	}
	return !seat.joined && (g.rebalancing || m.rejoin)
}
