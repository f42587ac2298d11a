//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/test/chaos/load"
	"github.com/sessionizer/sessionizer/test/chaos/oracle"
)

// idleness is how a job's partitions become idle.
type idleness uint8

const (
	// neverIdle sets a timeout that no fault reaches.
	neverIdle idleness = iota
	// soonIdle sets shortIdleTimeout, which many faults reach.
	soonIdle
	// untuned sets neither IDLE_TIMEOUT nor WATERMARK_DELAY nor SHUFFLE.
	untuned
)

const (
	// paneLateness holds several of a user's closed sessions, so that a straggler can merge them.
	paneLateness = 10 * time.Second

	shortIdleTimeout = 2 * time.Second
	// outageLateness lets a job that is soonIdle accept every event, so that its answer does not depend on the
	// clock. The clock moves a watermark at most a gap beyond the highest event time. An event is at most the
	// stream's disorder behind its partition, which is at most load.Skew behind the others.
	outageLateness = 10 * time.Second
)

// workload is a query, its settings and its input.
type workload struct {
	name  string // also of the job's group
	query oracle.Query
	// shuffles is the number of shuffle topics. With any, each user's events are scattered over all partitions.
	shuffles int
	lateness time.Duration
	idleness idleness
	// modelled is oracle.Spec's field.
	modelled bool
	mix      load.Mix
	// live sets LIVE_PREFIX.
	live bool
	// otherQuery has the answer of query, by another window. It is unset unless the job changes between the two.
	otherQuery oracle.Query
	// gainsShuffle says that the first rescale gives the job a shuffle.
	gainsShuffle bool

	// meets is what the job is for. A run fails unless the job has met all of it.
	meets []oracle.Sight
	// meetsInFull is more of the same, which only some kinds of fault bring about.
	meetsInFull []oracle.Sight
}

// The faults that change a job see these.
const (
	addedShuffle  oracle.Sight = "added shuffles"
	changedWindow oracle.Sight = "changed windows"
)

// The faults of silence see these.
const (
	quietPartition oracle.Sight = "quiet partitions"
	outage         oracle.Sight = "outages"
)

// workloads is in the order in which the jobs take their shifts. Those that can be idle come together, so that they
// share the faults of silence.
var workloads = []workload{
	{name: "direct", query: oracle.Sessions},
	{name: "shuffled", query: oracle.Sessions, shuffles: 1},
	{name: "functions", query: oracle.Functions, shuffles: 1, meets: []oracle.Sight{oracle.LagAndLead}},
	{name: "stages", query: oracle.Trips, mix: load.Mix{Monitors: true}, meets: []oracle.Sight{oracle.SeveralSessions}},
	{name: "regroup", query: oracle.Cohorts, shuffles: 2, meets: []oracle.Sight{oracle.SeveralSessions}},
	{
		name:     "panes",
		query:    oracle.Sessions,
		lateness: paneLateness,
		modelled: true,
		mix:      load.Mix{Straggle: paneLateness + 2*oracle.Gap},
		meets:    []oracle.Sight{oracle.LatePane, oracle.Merge, oracle.LateStraggler},
	},
	// Under rules, no straggler is its gap and the lateness behind the watermark, so all of them trigger rules.
	{
		name:     "rules",
		query:    oracle.RuledSessions,
		modelled: true,
		mix:      load.Mix{Straggle: oracle.ShortGap - 100*time.Millisecond},
		meets:    append([]oracle.Sight{oracle.LateStraggler}, oracle.Cuts...),
	},
	{
		name:     "rule-panes",
		query:    oracle.RuledSessions,
		lateness: paneLateness,
		modelled: true,
		mix:      load.Mix{Straggle: paneLateness + oracle.ShortGap - 100*time.Millisecond},
		meets:    append([]oracle.Sight{oracle.LatePane, oracle.Merge, oracle.Split}, oracle.Cuts...),
	},
	{
		name:        "idle-direct",
		query:       oracle.Sessions,
		lateness:    outageLateness,
		idleness:    soonIdle,
		meetsInFull: []oracle.Sight{quietPartition, outage, oracle.Correction},
	},
	{
		name:        "idle-rules",
		query:       oracle.RuledSessions,
		shuffles:    1,
		lateness:    outageLateness,
		idleness:    soonIdle,
		mix:         load.Mix{Straggle: 3 * time.Second},
		meets:       append([]oracle.Sight{oracle.LatePane}, oracle.Cuts...),
		meetsInFull: []oracle.Sight{quietPartition, outage, oracle.Correction},
	},
	{
		name:        "idle-regroup",
		query:       oracle.Cohorts,
		shuffles:    2,
		lateness:    outageLateness,
		idleness:    soonIdle,
		meets:       []oracle.Sight{oracle.SeveralSessions},
		meetsInFull: []oracle.Sight{quietPartition, outage},
	},
	{
		name:        "untuned",
		query:       oracle.Sessions,
		shuffles:    1,
		idleness:    untuned,
		mix:         load.Mix{Straggle: 9 * time.Second, Scouts: true, FastDevice: true},
		meets:       []oracle.Sight{oracle.BeyondLeastDelay, oracle.FarAhead},
		meetsInFull: []oracle.Sight{quietPartition, outage},
	},
	{
		name:     "erasing",
		query:    oracle.Sessions,
		shuffles: 1,
		mix:      load.Mix{Erasures: true},
		live:     true,
		meets:    []oracle.Sight{oracle.ErasedEvent, liveKeysSight},
	},
	{
		name:         "changing",
		query:        oracle.Sessions,
		otherQuery:   oracle.SessionsByIdleRule,
		gainsShuffle: true,
		mix:          load.Mix{Erasures: true},
		live:         true,
		meets:        []oracle.Sight{oracle.ErasedEvent, liveKeysSight},
		meetsInFull:  []oracle.Sight{addedShuffle, changedWindow},
	},
}

// plainJobs names the jobs of plain sessions.
const plainJobs = "direct,shuffled"

func namesOf(workloads []workload) (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}

// chooseWorkloads returns the workloads that a list with commas names, or all of them for an empty list.
func chooseWorkloads(list string) ([]workload, error) {
	if list == "" {
		return workloads, nil
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(namesOf(workloads), name) {
			return nil, fmt.Errorf("there is no job %q; there are %s", name, strings.Join(namesOf(workloads), ", "))
		}
	}
	isLeftOut := func(w workload) bool { return !slices.Contains(names, w.name) }
	return slices.DeleteFunc(slices.Clone(workloads), isLeftOut), nil
}

func (w workload) spec() oracle.Spec {
	return oracle.Spec{
		Query:    w.query,
		Lateness: w.lateness,
		Modelled: w.modelled,
		Disorder: w.mix.Disorder(),
	}
}

// settings returns the workload's settings, without their prefix.
func (w workload) settings() []string {
	settings := []string{"QUERY=" + w.query.SQL, "TIME=ts"}
	if w.mix.Erasures {
		settings = append(settings, "FORGET_WHEN="+oracle.ForgetWhen)
	}
	if w.live {
		settings = append(settings, "LIVE_PREFIX="+w.livePrefix())
	}
	if w.idleness == untuned {
		return settings
	}

	idleTimeout := 4 * time.Minute
	if w.idleness == soonIdle {
		idleTimeout = shortIdleTimeout
	}
	shuffle := "never"
	if w.shuffles > 0 {
		shuffle = "always"
	}
	return append(settings,
		"WATERMARK_DELAY="+oracle.Delay.String(),
		"ALLOWED_LATENESS="+w.lateness.String(),
		"IDLE_TIMEOUT="+idleTimeout.String(),
		"SHUFFLE="+shuffle,
	)
}

// preload returns the span of event time that is written before the replicas start. It has no event that is
// oracle.Far behind, and it lets an adaptive delay grow with the disorder.
func (w workload) preload() time.Duration { return oracle.Gap + oracle.Delay + w.mix.Ramp() }

// watermarkLag returns how far the watermark of a task that has caught up may be behind the load.
func (w workload) watermarkLag() time.Duration {
	// Within this span of event time, each partition has an event.
	const slack = time.Second
	switch {
	case w.idleness == untuned:
		return 2*w.mix.Disorder() + slack
	case w.shuffles > 1: // The last tier follows the first stage's expiry.
		return oracle.Delay + w.lateness + slack
	}
	return oracle.Delay + slack
}
