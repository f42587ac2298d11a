//go:build linux

package main

import (
	"context"
	"log"
	"slices"
	"syscall"

	"github.com/sessionizer/sessionizer/bench/compare/report"
)

// memory names a set of the JVM options in bench/peers/run.
type memory uint8

const (
	usualMemory memory = iota
	leanMemory         // just enough for a million sessions
	largeMemory        // for ten million sessions
)

func (m memory) String() string { return [...]string{"usual", "lean", "large"}[m] }

// jvm says how a peer is started.
type jvm struct {
	rival
	memory memory
}

// poolGiB is the memory of all peers together. It holds the four that run the first workload.
const poolGiB = 16

// gib returns about the most memory that the JVM takes.
func (v jvm) gib() int {
	if v.store == report.RocksDB {
		return [...]int{5, 1, 16}[v.memory]
	}
	return [...]int{4, 1, 13}[v.memory]
}

// pool holds the peers between their runs, so that they stay warm. They are suspended, and so take no CPU from the
// engine that runs. The first is the one that has waited longest.
type pool []*peer

// takePeer returns a peer that is ready for a command. The caller puts it back, or has it quit.
func (c *comparison) takePeer(ctx context.Context, v jvm, w report.Workload) (*peer, error) {
	c.pool = slices.DeleteFunc(c.pool, func(p *peer) bool { return p.hasExited() })
	if i := slices.IndexFunc(c.pool, func(p *peer) bool { return p.jvm == v }); i >= 0 {
		return c.pool.take(i), nil
	}
	c.pool.makeRoom(v.gib(), w)
	log.Printf("starting %s", v.name())
	return c.startPeer(ctx, v)
}

// makeRoom ends first the peers that have not run the current workload. Of the others it ends the latest, whose next
// turn is the furthest off.
func (ps *pool) makeRoom(gib int, current report.Workload) {
	for len(*ps) > 0 && ps.gib()+gib > poolGiB {
		i := 0
		if (*ps)[0].warmFor == current {
			i = len(*ps) - 1
		}
		ps.take(i).quit()
	}
}

func (ps *pool) gib() (total int) {
	for _, p := range *ps {
		total += p.jvm.gib()
	}
	return total
}

func (ps *pool) put(p *peer) {
	_ = p.Signal(syscall.SIGSTOP) // If the JVM has gone, takePeer starts another.
	*ps = append(*ps, p)
}

func (ps *pool) take(i int) *peer {
	p := (*ps)[i]
	*ps = slices.Delete(*ps, i, i+1)
	_ = p.Signal(syscall.SIGCONT) // If the JVM has gone, its next command reports that.
	return p
}

func (ps *pool) close() {
	for len(*ps) > 0 {
		ps.take(0).quit()
	}
}
