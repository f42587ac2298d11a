package fetch

import "time"

const (
	// longThrottle is the most that a quota on requests imposes. Smaller fetches would not help against that quota.
	longThrottle  = time.Second
	minFetchBytes = 16 << 10
	// growthInterval is how long fetches must go without a throttle before they double.
	growthInterval = 15 * time.Second
)

// sizer keeps fetches to about a second of the quota.
//
// A broker answers a fetch with nothing unless the whole of it fits into what is left of the quota's window. So a
// large fetch would never get through beside the smaller fetches of other clients.
type sizer struct {
	maxBytes  int32 // before it is halved
	halvings  int
	calmSince time.Time
}

func (s *sizer) bytes() int32 { return s.maxBytes >> s.halvings }

// note takes the wait that an answer imposes, which is 0 if it is not throttled.
func (s *sizer) note(wait time.Duration, now time.Time) {
	if wait > 0 {
		s.calmSince = now.Add(wait)
	}
	for ; wait > longThrottle && s.bytes()/2 >= minFetchBytes; wait /= 2 {
		s.halvings++
	}
	if s.halvings > 0 && now.Sub(s.calmSince) >= growthInterval {
		s.calmSince = now
		s.halvings--
	}
}

// shareOf returns how much a fetch should ask for of a partition, if so many of its partitions are behind.
//
// Those share the fetch, so that all of their tasks have work. But a broker fills a share up with a part of a batch,
// which is thrown away, so a share has room for several batches.
func shareOf(p *partition, behind int, fetchBytes, partitionBytes int32) int32 {
	const (
		minShareBytes = 32 << 10
		minBatches    = 4
	)
	most := min(partitionBytes, fetchBytes)
	if !p.isBehind() {
		return most
	}
	return int32(min(max(int(fetchBytes)/behind, minBatches*p.largestBatch, minShareBytes), int(most)))
}
