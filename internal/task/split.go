package task

import (
	"iter"
	"maps"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Without a shuffle of the input, a key whose events are in two partitions has separate results in each. A replica
// looks for such keys among its own partitions, by remembering in which of them it first saw each key of a sample.
//
// The sample has every key while they are few. Beyond that it has the keys whose hashes end in certain bits, and those
// bits change from time to time, so that every key has its turn. Keys are compared whole, so there is no false alarm.
// The search is not stored, and changes no result.

const (
	maxSampleKeys  = 1 << 12
	maxSampleBytes = 1 << 20
	// maxSampledKeyBytes keeps one key from filling the sample. A longer key is not looked at.
	maxSampledKeyBytes = 16 << 10
	// samplePeriod is how long a sample lasts if it does not have every key.
	samplePeriod = 30 * time.Minute

	// The search looks at every event up to this rate, and beyond it at only some rounds.
	searchedPerSecond = 10_000
	maxSearchBurst    = 1 << 17

	// A split key counts for splitMemory after it last turned up in a second partition.
	splitMemory  = time.Hour
	maxSplitKeys = 1000
)

// SplitKey is a key that has turned up in two partitions.
type SplitKey struct {
	Key           string // as a result's Kafka key
	First, Second record.Partition
}

// SplitKeys returns how many keys have been found in two partitions within the last hour, up to 1,000.
func (s *Set) SplitKeys() int { return len(s.sample.splitAt) }

// keySample is a replica's sample of keys. Only Set.Ready changes it, so tasks read it in parallel during their steps.
type keySample struct {
	homes map[string]record.Partition // by encoded key
	bytes int                         // of those keys
	began time.Time

	// A key is in the sample if its hash and the turn agree in the mask's bits.
	mask, turn uint64

	allowance  float64 // how many more events may be looked at; a round may overdraw it
	refilledAt time.Time

	splitAt  map[uint64]time.Time // by the key's hash
	prunedAt time.Time
}

func newKeySample() *keySample {
	return &keySample{homes: map[string]record.Partition{}, splitAt: map[uint64]time.Time{}}
}

func (k *keySample) covers(key string) bool {
	return k.mask == 0 || (xxhash.Sum64String(key)^k.turn)&k.mask == 0
}

func (k *keySample) full() bool { return len(k.homes) >= maxSampleKeys || k.bytes >= maxSampleBytes }

// keySightings is what one task has seen since the last Set.Ready.
type keySightings struct {
	sample *keySample // nil if the task's keys cannot be split
	// keys has the sampled keys that are not known to be at home in the task's partition, in order of arrival.
	keys   []string
	listed map[string]bool // the same keys
	bytes  int
	events int
}

// watchKeys has a task report its keys, if it runs a first stage whose keys other tasks could have too.
func (s *Set) watchKeys(t *Task) {
	if t.tier == 0 && t.state != nil && len(s.config.Layout.Inputs) > 1 && !s.config.Job.Plan.Stateless() {
		t.sightings.sample = s.sample
	}
}

// wanted reports whether the task should note the keys of a step.
func (s *keySightings) wanted() bool {
	return s.sample != nil && float64(s.events) < s.sample.allowance
}

// note takes the encoded keys of a step's events.
func (s *keySightings) note(partition record.Partition, keys iter.Seq[string]) {
	for key := range keys {
		s.events++
		if len(key) > maxSampledKeyBytes || !s.sample.covers(key) {
			continue
		}
		if s.sample.homes[key] == partition || s.listed[key] {
			continue
		}
		if len(s.keys) >= maxSampleKeys || s.bytes >= maxSampleBytes {
			return
		}
		if s.listed == nil {
			s.listed = map[string]bool{}
		}
		kept := strings.Clone(key)
		s.keys = append(s.keys, kept)
		s.listed[kept] = true
		s.bytes += len(key)
	}
}

// findSplitKeys adds the tasks' sightings to the sample, and returns the keys that are newly found to be split.
func (s *Set) findSplitKeys(now time.Time) (found []SplitKey) {
	sample := s.sample
	sample.age(now)
	for _, t := range s.tasks {
		if t.sightings.events == 0 {
			continue
		}
		sample.allowance -= float64(t.sightings.events)
		for _, key := range t.sightings.keys {
			home := sample.place(key, t.partition)
			if home != t.partition && sample.noteSplit(key, now) {
				found = append(found, SplitKey{Key: s.config.Job.KeyText(0, key), First: home, Second: t.partition})
			}
		}
		t.sightings = keySightings{sample: sample}
	}
	return found
}

// age refills the allowance, turns to the next sample when that is due, and forgets old findings.
func (k *keySample) age(now time.Time) {
	earned := max(0, now.Sub(k.refilledAt).Seconds()) * searchedPerSecond
	k.allowance = min(k.allowance+earned, maxSearchBurst)
	k.refilledAt = now

	if k.mask == 0 {
		k.began = now
	} else if now.Sub(k.began) >= samplePeriod {
		clear(k.homes)
		k.bytes = 0
		k.mask = 0
		k.turn++
	}

	if now.Sub(k.prunedAt) >= time.Minute {
		maps.DeleteFunc(k.splitAt, func(_ uint64, at time.Time) bool { return now.Sub(at) >= splitMemory })
		k.prunedAt = now
	}
}

// place returns the partition in which a key was first seen. That is the given one if the key is new to the sample.
func (k *keySample) place(key string, partition record.Partition) record.Partition {
	if home, isKnown := k.homes[key]; isKnown {
		return home
	}
	if k.full() {
		k.halve()
	}
	if !k.full() && k.covers(key) {
		k.homes[key] = partition
		k.bytes += len(key)
	}
	return partition
}

// halve narrows the sample by one more bit of the hash.
func (k *keySample) halve() {
	k.mask = k.mask<<1 | 1
	for key := range k.homes {
		if !k.covers(key) {
			delete(k.homes, key)
			k.bytes -= len(key)
		}
	}
}

// noteSplit reports whether a key that has turned up in a second partition is a new finding.
func (k *keySample) noteSplit(key string, now time.Time) bool {
	hash := xxhash.Sum64String(key)
	_, isKnown := k.splitAt[hash]
	if !isKnown && len(k.splitAt) >= maxSplitKeys {
		return false
	}
	k.splitAt[hash] = now
	return !isKnown
}
