package broker

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/retry"
)

// Traffic is what a client is for. A broker does not say which quota a client has passed, so this is the best hint.
type Traffic uint8

const (
	// OtherTraffic is membership, offsets and metadata.
	OtherTraffic Traffic = iota
	// Writes are the transactions.
	Writes
	// Fetches read the input, the shuffles and the journal.
	Fetches
)

// Traffics lists every Traffic.
var Traffics = [...]Traffic{OtherTraffic, Writes, Fetches}

func (t Traffic) String() string { return [...]string{"other", "write", "fetch"}[t] }

// throttleWarnings has a message for each Traffic.
var throttleWarnings = [...]string{
	OtherTraffic: "Kafka is throttling requests; see the quota request_percentage",
	Writes: "Kafka is throttling writes, so barriers shrink to fit; " +
		"see the quotas producer_byte_rate and request_percentage",
	Fetches: "Kafka is throttling fetches, so reading slows down; " +
		"see the quotas consumer_byte_rate and request_percentage",
}

// Throttle is how the brokers have throttled one Traffic so far.
type Throttle struct {
	// Until is when the last wait ends. It is zero if there has been none.
	Until time.Time
	// Total is the time up to Until in which some broker had the Traffic wait. Waits that overlap count once.
	Total time.Duration
}

// Within reports whether a wait is going on, or ended at most d before now.
func (t Throttle) Within(d time.Duration, now time.Time) bool { return now.Before(t.Until.Add(d)) }

// Throttles follows the waits that the brokers impose on a Dialer's clients, and outlasts those clients.
// It is safe for concurrent use. A nil Throttles has seen no wait.
type Throttles struct {
	warnings *logging.Throttle

	mu        sync.Mutex
	byTraffic [len(Traffics)]Throttle
}

// NewThrottles returns a Throttles that warns of the waits.
func NewThrottles(warnings *logging.Throttle) *Throttles { return &Throttles{warnings: warnings} }

// Of returns how a Traffic has been throttled.
func (t *Throttles) Of(traffic Traffic) Throttle {
	if t == nil {
		return Throttle{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byTraffic[traffic]
}

// Note takes a wait that a broker has imposed, which ends at the given time.
func (t *Throttles) Note(traffic Traffic, wait time.Duration, until time.Time) {
	t.warnings.Warn(throttleWarnings[traffic], "wait", wait)

	t.mu.Lock()
	defer t.mu.Unlock()
	throttle := &t.byTraffic[traffic]
	if until.After(throttle.Until) {
		throttle.Total += min(wait, until.Sub(throttle.Until))
		throttle.Until = until
	}
}

// Await returns once a Traffic need not wait any more, or ctx has ended.
func (t *Throttles) Await(ctx context.Context, traffic Traffic) error {
	if wait := time.Until(t.Of(traffic).Until); wait > 0 && !retry.Sleep(ctx, wait) {
		return Failed("waiting for the brokers' throttle to end", ctx.Err())
	}
	return nil
}

// WithThrottles returns a Dialer whose clients tell throttles of each wait.
func (d Dialer) WithThrottles(throttles *Throttles) Dialer {
	d.throttles = throttles
	return d
}

// For returns a Dialer whose clients' waits count for a Traffic. Without it they count for OtherTraffic.
func (d Dialer) For(traffic Traffic) Dialer {
	d.traffic = traffic
	return d
}

// throttleHooks returns the hooks for one new client.
func (d Dialer) throttleHooks() (hooks []kgo.Hook) {
	if d.throttles != nil {
		hooks = append(hooks, throttleHook{throttles: d.throttles, traffic: d.traffic})
	}
	return hooks
}

// throttleHook tells a Throttles of one client's waits.
type throttleHook struct {
	throttles *Throttles
	traffic   Traffic
}

// OnBrokerThrottle implements kgo.HookBrokerThrottle. Some brokers delay their answer, and then no wait is left.
func (h throttleHook) OnBrokerThrottle(_ kgo.BrokerMetadata, wait time.Duration, isAhead bool) {
	until := time.Now()
	if isAhead {
		until = until.Add(wait)
	}
	h.throttles.Note(h.traffic, wait, until)
}
