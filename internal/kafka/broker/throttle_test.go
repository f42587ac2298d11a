package broker

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/logging"
)

func TestWaitsThatOverlapCountOnceAndAreAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttles := NewThrottles(logging.NewThrottle(slog.New(slog.DiscardHandler)))
		hook := throttleHook{throttles: throttles, traffic: Writes}
		began := time.Now()
		hook.OnBrokerThrottle(kgo.BrokerMetadata{}, 4*time.Second, true)
		time.Sleep(time.Second)
		hook.OnBrokerThrottle(kgo.BrokerMetadata{}, time.Second, true)
		hook.OnBrokerThrottle(kgo.BrokerMetadata{}, 5*time.Second, true)

		hasty, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if throttles.Await(hasty, Fetches) != nil || throttles.Await(hasty, Writes) == nil {
			t.Error("only writes should have to wait")
		}
		err := throttles.Await(t.Context(), Writes)
		if total := throttles.Of(Writes).Total; err != nil || total != 6*time.Second || time.Since(began) != total {
			t.Errorf("the waits add up to %s, and end after %s with %v", total, time.Since(began), err)
		}

		time.Sleep(time.Minute)
		hook.OnBrokerThrottle(kgo.BrokerMetadata{}, time.Second, false)
		if got := throttles.Of(Writes); got.Total != 7*time.Second || got.Within(0, time.Now()) {
			t.Errorf("after an answer that was itself delayed, the throttle is %+v", got)
		}
	})
}
