//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/test/chaos/tap"
)

// parts is what a fault takes for itself. Two overlap only if they share none.
type parts uint8

const (
	onReplicas parts = 1 << iota
	onKafka
	onBroker // its process, besides
	onRedis
	onInput
)

// kind is a kind of fault. Its strike returns once the fault has healed.
type kind struct {
	name   string
	takes  parts
	strike func(*blow, context.Context) error
}

// errMissed means that a fault was not seen to hit, and so does not count.
var errMissed = errors.New("missed")

// compactedInput is dealt only once, before the replicas start.
const compactedInput = "compacted-input"

var kinds = []kind{
	{"kill", onReplicas, (*blow).killNamed},
	{"kill-anonymous", onReplicas, (*blow).killAnonymous},
	{"kill-before-checkpoint", onReplicas, killAt(tap.Checkpoint, false)},
	{"kill-after-checkpoint", onReplicas, killAt(tap.Produce, false)},
	{"kill-after-produce", onReplicas, killAt(tap.Offsets, false)},
	{"kill-after-offsets", onReplicas, killAt(tap.Commit, false)},
	{"kill-commit-requested", onReplicas, killAt(tap.Commit, true)},
	{"kill-commit-answered", onReplicas, killAt(tap.CommitReply, false)},
	{"kill-trimming", onReplicas, killAt(tap.Trim, false)},
	{"freeze", onReplicas, (*blow).freeze},
	{"freeze-in-barrier", onReplicas, (*blow).freezeInBarrier},
	{"scale", onReplicas, (*blow).scale},
	{"rolling-restart", onReplicas, (*blow).rollingRestart},
	{"churn", onReplicas, (*blow).churn},
	{"broker-kill", onKafka | onBroker, (*blow).killAnyBroker},
	{"group-coordinator-kill", onKafka | onBroker, (*blow).killGroupCoordinator},
	{"txn-coordinator-kill", onKafka | onBroker, (*blow).killTxnCoordinator},
	{"kafka-cut", onKafka, (*blow).cutKafka},
	{"kafka-delay", onKafka, (*blow).delayKafka},
	{"commit-reply-lost", onReplicas, (*blow).loseCommitReply},
	{"upstream-abort", onInput, (*blow).abortUpstream},
	{"upstream-long-open", onInput, (*blow).holdUpstreamOpen},
	{"redis-cut", onRedis, (*blow).cutRedis},
	{"redis-delay", onRedis, (*blow).delayRedis},
	{"redis-oom", onRedis, (*blow).exhaustRedis},
	{"redis-restart", onRedis | onReplicas, (*blow).restartRedis},
	{"redis-flush", onRedis | onReplicas, (*blow).flushRedis},
	{"redis-evict", onRedis | onReplicas, (*blow).evictFromRedis},
	{"redis-failover", onRedis | onReplicas, (*blow).failRedisOver},
}

func kindNames() []string {
	names := []string{compactedInput}
	for _, k := range kinds {
		names = append(names, k.name)
	}
	return names
}

// schedule deals faults in shuffled rounds of one of each kind.
type schedule struct {
	random *rand.Rand
	kinds  []kind
	round  []kind // yet to be dealt
}

func newSchedule(o *options, names []string) (*schedule, error) {
	for _, name := range names {
		if !slices.Contains(kindNames(), name) {
			return nil, fmt.Errorf("there is no fault %q; there are %s", name, strings.Join(kindNames(), ", "))
		}
	}
	chosen := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return !slices.Contains(names, k.name) })
	for i, k := range chosen {
		// While a lone broker is away there is no barrier to hit, and a replica that starts may rightly give up.
		if o.brokers == 1 && k.takes&onBroker != 0 {
			chosen[i].takes |= onReplicas | onRedis
		}
	}
	return &schedule{random: rand.New(rand.NewPCG(o.seed, 0)), kinds: chosen}, nil
}

// deal returns the next fault, and in one case of three a second to overlap it, if the round has one that can.
func (s *schedule) deal() []kind {
	if len(s.round) == 0 {
		s.round = slices.Clone(s.kinds)
		s.random.Shuffle(len(s.round), func(i, j int) { s.round[i], s.round[j] = s.round[j], s.round[i] })
	}
	hand := []kind{s.round[0]}
	s.round = s.round[1:]
	if i := slices.IndexFunc(s.round, func(k kind) bool { return k.takes&hand[0].takes == 0 }); s.random.IntN(3) == 0 && i >= 0 {
		hand = append(hand, s.round[i])
		s.round = slices.Delete(s.round, i, i+1)
	}
	return hand
}
