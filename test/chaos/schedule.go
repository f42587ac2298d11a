//go:build linux

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/sessionizer/sessionizer/test/chaos/tap"
)

// resources is the set of things that a fault acts on. Two faults overlap only if they share no resource.
type resources uint8

const (
	onReplicas resources = 1 << iota
	onKafka
	onBroker // a broker's process, and not only the network to it
	onRedis
	onInput
)

// kind is a kind of fault. Its function inject returns once the fault has healed.
type kind struct {
	name      string
	resources resources
	inject    func(*fault, context.Context) error
}

// errMissed means that a fault was not seen to hit, and so does not count.
var errMissed = errors.New("missed")

// compactedInput is injected once in a shift, before the replicas start.
const compactedInput = "compacted-input"

// These two take long, and depend on how long the traffic has lasted. One opens a shift, and the other closes it.
var (
	untunedQuiet  = kind{name: "untuned-quiet-partition", inject: (*fault).muteUntuned}
	untunedOutage = kind{name: "untuned-outage", inject: (*fault).pauseUntuned}
)

// kinds has the kinds that come in rounds.
var kinds = slices.Concat(kindsForAll, kindsForSoonIdle, kindsForShuffled, []kind{windowChange})

var kindsForShuffled = []kind{
	{"rescale", onReplicas, (*fault).rescale},
	{"rescale-kill", onReplicas, (*fault).rescaleWithKills},
}

var windowChange = kind{"change-window", onReplicas, (*fault).changeWindow}

var kindsForSoonIdle = []kind{
	{"quiet-partition", onInput, mutePartition(false)},
	{"quiet-partition-kill", onInput | onReplicas, mutePartition(true)},
	{"outage", onInput, pauseUpstream(false)},
	{"outage-kill", onInput | onReplicas, pauseUpstream(true)},
}

var kindsForAll = []kind{
	{"kill", onReplicas, (*fault).killNamed},
	{"kill-anonymous", onReplicas, (*fault).killAnonymous},
	{"kill-before-checkpoint", onReplicas, killAt(tap.Checkpoint, false)},
	{"kill-after-checkpoint", onReplicas, killAt(tap.Produce, false)},
	{"kill-after-produce", onReplicas, killAt(tap.Offsets, false)},
	{"kill-after-offsets", onReplicas, killAt(tap.Commit, false)},
	{"kill-commit-requested", onReplicas, killAt(tap.Commit, true)},
	{"kill-commit-answered", onReplicas, killAt(tap.CommitReply, false)},
	{"kill-trimming", onReplicas, killAt(tap.Trim, false)},
	{"freeze", onReplicas, (*fault).freeze},
	{"freeze-in-barrier", onReplicas, (*fault).freezeInBarrier},
	{"scale", onReplicas, (*fault).scale},
	{"rolling-restart", onReplicas, (*fault).rollingRestart},
	{"churn", onReplicas, (*fault).churn},
	{"broker-kill", onKafka | onBroker, (*fault).killAnyBroker},
	{"group-coordinator-kill", onKafka | onBroker, (*fault).killGroupCoordinator},
	{"txn-coordinator-kill", onKafka | onBroker, (*fault).killTxnCoordinator},
	{"kafka-cut", onKafka, (*fault).cutKafka},
	{"kafka-delay", onKafka, (*fault).delayKafka},
	{"producer-quota", onKafka, (*fault).limitWrites},
	{"consumer-quota", onKafka, (*fault).limitFetches},
	{"request-quota", onKafka, (*fault).limitRequests},
	{"commit-reply-lost", onReplicas, (*fault).loseCommitReply},
	{"upstream-abort", onInput, (*fault).abortUpstream},
	{"upstream-long-open", onInput, (*fault).holdUpstreamOpen},
	{"redis-cut", onRedis, (*fault).cutRedis},
	{"redis-delay", onRedis, (*fault).delayRedis},
	{"redis-oom", onRedis, (*fault).exhaustRedis},
	{"redis-restart", onRedis | onReplicas, (*fault).restartRedis},
	{"redis-flush", onRedis | onReplicas, (*fault).flushRedis},
	{"redis-evict", onRedis | onReplicas, (*fault).evictFromRedis},
	{"redis-failover", onRedis | onReplicas, (*fault).failRedisOver},
}

func kindNames() []string {
	names := []string{compactedInput}
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return append(names, untunedQuiet.name, untunedOutage.name)
}

// actsOn reports whether a kind of fault does anything to a workload's job.
func actsOn(name string, w workload) bool {
	switch {
	case name == untunedQuiet.name, name == untunedOutage.name:
		return w.idleness == untuned
	case slices.ContainsFunc(kindsForSoonIdle, func(k kind) bool { return k.name == name }):
		return w.idleness == soonIdle
	case slices.ContainsFunc(kindsForShuffled, func(k kind) bool { return k.name == name }):
		return w.canRescale()
	case name == windowChange.name:
		return w.otherQuery.SQL != ""
	}
	return true
}

// schedule gives faults in rounds. A round has one fault of each kind, in a seeded order.
type schedule struct {
	random *rand.Rand
	kinds  []kind
	round  []kind // what is left of the present round
}

func newSchedule(o *options, shift int, names []string) *schedule {
	chosen := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return !slices.Contains(names, k.name) })
	for i, k := range chosen {
		// While a lone broker is away there is no barrier to hit, and a replica that starts may rightly
		// give up. So no such fault may overlap the loss of that broker.
		if o.brokers == 1 && k.resources&onBroker != 0 {
			chosen[i].resources |= onReplicas | onRedis
		}
	}
	return &schedule{random: rand.New(rand.NewPCG(o.seed, uint64(shift))), kinds: chosen}
}

// next returns the next fault. In one case of three it adds a second fault to overlap the first, if the
// round has one that can.
func (s *schedule) next() []kind {
	if len(s.round) == 0 {
		s.round = slices.Clone(s.kinds)
		s.random.Shuffle(len(s.round), func(i, j int) { s.round[i], s.round[j] = s.round[j], s.round[i] })
	}
	first := s.round[0]
	s.round = s.round[1:]

	wantsOverlap := s.random.IntN(3) == 0
	i := slices.IndexFunc(s.round, func(k kind) bool { return k.resources&first.resources == 0 })
	if !wantsOverlap || i < 0 {
		return []kind{first}
	}
	second := s.round[i]
	s.round = slices.Delete(s.round, i, i+1)
	return []kind{first, second}
}
