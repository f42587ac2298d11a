//go:build unix

package upgrade

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions = 3
	events     = 3000
	users      = 60

	// eventStep is the event time between two events, so a user has an event every 30 s on average.
	eventStep = 500 * time.Millisecond
	// maxDisorder is within the default watermark delay, so disorder alone makes no event late.
	maxDisorder = 4 * time.Second
	// maxStraggle is how far back a straggler's time is put. It is within the workloads' lateness.
	maxStraggle = 3 * time.Minute
	// repeatDistance is the number of records between a record and its duplicate. The distance is
	// longer than a part of the input, so duplicates straddle every hand-over.
	repeatDistance = 700
)

var inputStart = time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)

// input returns a workload's records, which are the same on every call. On the direct path each user's
// records are in one partition. On the shuffled path the records are dealt out in turn.
func input(w workload, shuffled bool) []*kgo.Record {
	random := rand.New(rand.NewPCG(1, 2))
	var records []*kgo.Record
	for i := range events {
		user := random.IntN(users)
		record := &kgo.Record{
			Key:       fmt.Appendf(nil, "user-%d", user),
			Value:     event(random, i, user, w.stragglers),
			Partition: int32(user % partitions),
		}
		if w.duplicates && i >= repeatDistance && i%5 == 0 {
			*record = *records[i-repeatDistance]
		}
		if shuffled {
			record.Partition = int32(i % partitions)
		}
		records = append(records, record)
	}
	return records
}

// event returns the i-th event as JSON.
func event(random *rand.Rand, i, user int, stragglers bool) []byte {
	delay := maxDisorder
	if stragglers && i%10 == 0 {
		delay = maxStraggle
	}
	at := inputStart.Add(time.Duration(i) * eventStep)
	at = at.Add(-time.Duration(random.Int64N(delay.Milliseconds())) * time.Millisecond)
	// No two events have the same time, so no result depends on how ties are broken.
	at = at.Add(time.Duration(i%1000) * time.Microsecond)

	types := []string{"view", "view", "view", "view", "view", "click", "login", "logout"}
	return fmt.Appendf(nil, `{"id":"event-%d","user_id":"user-%d","ts":%q,"type":%q,"page":"/page/%d","cents":%d}`,
		i, user, at.Format(time.RFC3339Nano), types[random.IntN(len(types))], random.IntN(8), random.IntN(5000))
}
