package preview

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// What moves time apart from events is here: idleness, --flush and early panes.
// So is what makes a partition wait. The rules are the service's.

const (
	watchInterval = 200 * time.Millisecond
	// checkInterval is the time between checks that the topics are still the same.
	checkInterval = 2 * time.Second
)

// observation is where the brokers said that the partitions end.
type observation struct {
	asked   time.Time
	ends    broker.Offsets // of those whose leaders answered
	failure error          // fatal
}

// watch runs beside the main loop until ctx ends.
func (v *preview) watch(ctx context.Context, observations chan<- observation) {
	for checked := time.Now(); retry.Sleep(ctx, watchInterval); {
		var failure error
		if time.Since(checked) >= checkInterval {
			failure = v.checkTopics(ctx)
			checked = time.Now()
		}
		asked := time.Now()
		ends, err := v.admin.EndOffsets(ctx, v.cfg.InputTopics...)
		if err != nil && ctx.Err() == nil {
			v.warnings.Warn("cannot reach all of the input; it is not idle meanwhile", "error", err)
		}
		select {
		case observations <- observation{asked: asked, ends: ends, failure: failure}:
		case <-ctx.Done():
		}
	}
}

// checkTopics returns nil also if it cannot tell. The reader would go on asking for a topic's old id for ever.
func (v *preview) checkTopics(ctx context.Context) error {
	for _, p := range v.partitions {
		if p.Number > 0 {
			continue
		}
		if topic, err := v.admin.Describe(ctx, p.Topic); err == nil && topic.ID != p.topicID {
			return p.recreated()
		}
	}
	return nil
}

// observe moves the time of idle partitions.
func (v *preview) observe(o observation) error {
	if o.failure != nil {
		return o.failure
	}
	if len(o.ends) > len(v.partitions) && !v.UntilEnd {
		return errors.New("partitions were added to the input, and results would lack their events; start again")
	}
	elapsed := make([]time.Duration, len(v.partitions))
	for i, p := range v.partitions {
		var answered bool
		p.end, answered = o.ends[p.Partition]
		if !answered {
			p.end = math.MaxInt64
		}
		elapsed[i] = p.idleness.Observe(o.asked, p.atEnd())
		p.idle = elapsed[i] > 0
	}
	// An idle partition may follow another only to where that was before the broker
	// was asked. A record may have come since.
	before := v.observed
	v.observed = v.peers()
	for i, peer := range v.observed {
		before[i] = peer.Before(before[i])
	}
	survey := exchange.NewSurvey(before, v.cfg.IdleTimeout)
	horizon := v.horizon()
	// After an outage upstream, partitions do not all come back at once.
	resumed := v.shuffle != nil && v.silence.Ends(survey) && v.cfg.Job.Lateness > 0
	for i, p := range v.partitions {
		switch {
		case !p.idle:
		case resumed:
			p.idleness.Arrived(o.asked)
			p.idle = false
		case v.shuffle != nil:
			p.clock.Raise(survey.Follow(p.clock.Time(), elapsed[i], horizon.Close))
		default:
			p.state.Idle(elapsed[i])
		}
	}
	return nil
}

// flushing reports whether --flush has read all that it will of a partition.
func (v *preview) flushing(p *partition) bool { return v.Flush && p.allRead() }

// peers counts a partition that is to be flushed as idle. Waiting for it would only pile windows up.
func (v *preview) peers() []exchange.Peer {
	peers := make([]exchange.Peer, len(v.partitions))
	for i, p := range v.partitions {
		peers[i] = exchange.Peer{Time: p.clock.Time(), Idle: p.idle || v.flushing(p), Unread: p.unread(), AtEnd: p.atEnd()}
	}
	return peers
}

// steer follows each round of processing. If it leaves no work, nothing happens until the brokers or the clock have news.
func (v *preview) steer() {
	now := time.Now()
	survey := exchange.NewSurvey(v.peers(), v.cfg.IdleTimeout)
	for _, state := range v.states {
		state.Tick(now)
	}
	for _, p := range v.partitions {
		p.paused = p.lead.Ahead(survey)
		switch {
		case !v.flushing(p):
		case v.shuffle != nil:
			p.clock.Raise(survey.Follow(p.clock.Time(), 0, operator.NoWatermark))
		default:
			for more := true; more && !p.state.Backlog(); {
				more = p.state.Flush()
			}
		}
		p.regulate(v.reader)
	}
	if v.shuffle == nil {
		return
	}
	v.shuffle.pack()
	if v.Flush && v.allRead() && !v.hasWork() && v.size().Held() > 0 {
		expire := v.horizon().Expire
		for _, p := range v.partitions {
			p.clock.Raise(exchange.Time{Watermark: expire, EventWatermark: expire})
		}
		v.shuffle.pack()
	}
}

func (v *preview) horizon() operator.Horizon {
	horizon := operator.Horizon{Close: operator.NoWatermark, Expire: operator.NoWatermark}
	for _, state := range v.states {
		horizon = horizon.Further(state.Horizon())
	}
	return horizon
}

func (v *preview) size() (size operator.Size) {
	for _, state := range v.states {
		size = size.Plus(state.Size())
	}
	return size
}
