package service

import (
	"context"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// auditInterval is the time between checks that Redis still has the running tasks' chains.
// One that it has lost is written again from memory, before a restore needs it.
const auditInterval = 10 * time.Second

// audited is a chain as it was when its keys were taken.
type audited struct {
	partition record.Partition
	chain     *statestore.Chain // for the main loop only
	first     uint64
	keys      []string
}

// audit acts on the last check, and starts the next if it is due. No barrier is in flight.
func (s *service) audit() {
	select {
	case short := <-s.audits:
		s.auditDue = time.Now().Add(auditInterval)
		for _, a := range short {
			s.rewrite(a)
		}
	default:
	}
	if s.auditDue.IsZero() || time.Now().Before(s.auditDue) {
		return
	}
	var all []audited
	for _, t := range s.tasks {
		if t.started && !t.chain.InBase() {
			all = append(all, audited{partition: t.partition, chain: t.chain, first: t.chain.Pointer().First, keys: t.chain.Keys()})
		}
	}
	s.auditDue = time.Time{}
	s.background.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), trimTimeout)
		defer cancel()
		var short []audited
		for _, a := range all {
			whole, err := s.store.Has(ctx, a.keys)
			if err != nil {
				s.auditFailed.Do(func() {
					s.Logger.Warn("cannot check that Redis still has the checkpoints; trying again from time to time", "error", err)
				})
				break
			} else if !whole {
				short = append(short, a)
			}
		}
		s.audits <- short
	})
}

// rewrite starts a base, unless the keys that Redis lacks may have been trimmed.
func (s *service) rewrite(a audited) {
	if at, found := s.find(a.partition); found && s.tasks[at].chain == a.chain && a.chain.Pointer().First == a.first {
		a.chain.Rebase()
		s.tasks[at].changed = true
		s.Telemetry.Metrics.Refills.Inc()
		s.warnings.Warn("Redis has lost checkpoints; writing them again from memory", "partition", a.partition.String())
	}
}
