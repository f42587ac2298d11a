//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// shift is a part of a run, in which a few jobs run side by side and meet the same faults. The jobs take turns
// because the brokers' work grows with the replicas.
type shift struct {
	workloads []workload
	names     []string // of the chosen kinds that act on any of the workloads
	schedule  *schedule
	faults    int // how many must hit
}

// planShifts divides the jobs and the faults into shifts. With no number of faults, a shift has one of each kind.
func planShifts(o *options, names []string, sideBySide, faults int) ([]shift, error) {
	for _, name := range names {
		if !slices.Contains(kindNames(), name) {
			return nil, fmt.Errorf("there is no fault %q; there are %s", name, strings.Join(kindNames(), ", "))
		}
	}

	var shifts []shift
	for some := range slices.Chunk(o.workloads, sideBySide) {
		s := shift{workloads: some}
		for _, name := range names {
			if slices.ContainsFunc(some, func(w workload) bool { return actsOn(name, w) }) {
				s.names = append(s.names, name)
			}
		}
		s.schedule = newSchedule(o, len(shifts), s.names)
		s.faults = len(s.names)
		if s.faults > 0 {
			shifts = append(shifts, s)
		}
	}
	if len(shifts) == 0 {
		return nil, errors.New("those kinds of fault act on none of those jobs")
	}
	if faults == 0 {
		return shifts, nil
	}

	for i := range shifts {
		s := &shifts[i]
		s.faults = (faults + i) / len(shifts)
		canRepeat := len(s.schedule.kinds) > 0
		if faults < 0 || s.faults > len(s.names) && !canRepeat {
			return nil, fmt.Errorf("those kinds cannot give %d faults", faults)
		}
	}
	return shifts, nil
}

func (s shift) has(name string) bool { return slices.Contains(s.names, name) }

// clear removes what the jobs of a shift have stored, so that it does not weigh on the next shift's faults.
func (h *harness) clear(ctx context.Context) error {
	h.jobs = nil
	if !h.keep {
		if err := h.kafka.DeleteTopics(ctx); err != nil {
			return err
		}
	}
	return h.redis.Do(ctx, "FLUSHALL")
}
