package service_test

import (
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAMonitorThatNeverPausesDelaysNoOtherKey(t *testing.T) {
	t.Parallel()
	const query = "QUERY=SELECT k, max(n) AS n FROM (SELECT _key AS k, " +
		"count(*) OVER (PARTITION BY _key, SESSION('30m')) AS n FROM e) GROUP BY k, SESSION('30m')"
	for _, shuffle := range []string{"SHUFFLE=never", "SHUFFLE=always"} {
		t.Run(shuffle, func(t *testing.T) {
			testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 1, keptForever)
				var records []*kgo.Record
				var want []string
				for minute := range 100 {
					after := time.Duration(minute) * time.Minute
					records = append(records, at("monitor", after))
					if minute < 60 {
						records = append(records, at(fmt.Sprint("user", minute), after))
						want = append(want, fmt.Sprintf(`{"k":"user%d","n":1}`, minute))
					}
				}
				b.Produce(records...)

				start(b, untilEnd, query, shuffle).finish()
				awaitRows(b, want...)
				start(b, flush, query, shuffle).finish()
				awaitRows(b, append(want, `{"k":"monitor","n":100}`)...)
			})
		})
	}
}

func TestAWaitForMemoryNamesTheTTLIfEveryKeyIsKept(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	var percent atomic.Int64
	gauge := memory.Gauge{Limit: 256 << 10}
	gauge.Used = func(bool) int64 { return gauge.Budget() * percent.Load() / 100 }
	var records []*kgo.Record
	for i := range 6000 {
		records = append(records, at(strconv.Itoa(i), 0))
	}
	b.Produce(records...)

	r := start(b, service.Options{Memory: gauge}, "QUERY=SELECT count(*) FROM e GROUP BY _key")
	r.awaitMetric(applied, len(records))
	percent.Store(100)
	r.awaitLog("does not fit in memory")
	r.awaitLog("set SESSIONIZER_STATE_TTL")
}
