//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/test/chaos/oracle"
	"github.com/sessionizer/sessionizer/test/chaos/rig"
)

// recovery is the mode that times how soon output resumes. Each event opens a session,
// and the gap is such that the wanted number are open while as many close as open.
type recovery struct {
	sessions int64
	rounds   int
}

// scene is a way for a replica to go.
type scene struct {
	name     string
	target   time.Duration
	replicas int // that run before it
	strike   func(context.Context, *rig.Replica) error
}

var scenes = []scene{
	{"kill -9 and restart", 5 * time.Second, 1, crash},
	{"hand-over", 2 * time.Second, 2, func(ctx context.Context, r *rig.Replica) error { return r.Stop(ctx) }},
}

// probes is how many successive sessions must come out. That many include some of every task.
const probes = 100

func newRecovery(flags *flag.FlagSet) *recovery {
	r := &recovery{}
	flags.Int64Var(&r.sessions, "sessions", 1_000_000, "open sessions")
	flags.IntVar(&r.rounds, "rounds", 5, "times to play each scene")
	return r
}

func (r *recovery) prepare(o *options) error {
	if r.rounds < 1 || r.sessions < 10*o.rate {
		return errors.New("-rounds must be at least 1, and -sessions ten times -rate")
	}
	return nil
}

func (r *recovery) run(ctx context.Context, t *trial) error {
	var missed error
	out := newTable("path", "scene", "open", "restored", "median", "worst", "target", "")
	for _, group := range t.paths() {
		b, err := r.begin(ctx, t, group)
		if err != nil {
			return err
		}
		for _, s := range scenes {
			rounds := make([]round, r.rounds)
			for i := range rounds {
				rounds[i], err = b.play(ctx, s)
				if err != nil {
					return err
				}
				say("%s, %s: %.2f s", group, s.name, rounds[i].took.Seconds())
			}
			slices.SortFunc(rounds, func(a, b round) int { return int(a.took - b.took) })
			median := rounds[len(rounds)/2]
			worst := rounds[len(rounds)-1]
			verdict := "met"
			if median.took > s.target {
				verdict = "MISSED"
				missed = errors.New("a median is over its target")
			}
			out.row(group, s.name, median.open, median.restored, median.took.Round(10*time.Millisecond), worst.took.Round(10*time.Millisecond), s.target, verdict)
		}
		b.stopLoad()
		if err := stopAll(ctx, b.running()); err != nil {
			return err
		}
	}
	return errors.Join(out.Flush(), missed)
}

// stage is a job with its sessions open.
type stage struct {
	*job
	sessions int64
	random   *rand.Rand

	arrivalsMu sync.Mutex
	arrivals   map[int64]time.Time // when each user's session was read
}

func (r *recovery) begin(ctx context.Context, t *trial, group path) (*stage, error) {
	say("%s: opening %d sessions", group, r.sessions)
	query := fmt.Sprintf("SELECT user, count(*) AS events, sum(cents) AS cents FROM events GROUP BY user, SESSION('%dms')", 1000*r.sessions/t.rate)
	j, err := t.newJob(ctx, group, plan{query: query, shufflePartitions: inputPartitions, tick: 50 * time.Millisecond})
	if err != nil {
		return nil, err
	}
	b := &stage{job: j, sessions: r.sessions, random: rand.New(rand.NewPCG(t.seed, 0)), arrivals: map[int64]time.Time{}}
	j.feeder.Stream = j.feeder.Strangers()
	if err := errors.Join(j.feeder.Write(ctx, j.producer, r.sessions), j.replicas[0].Start(ctx)); err != nil {
		return nil, err
	}
	j.startLoad(ctx)
	return b, j.followOutput(ctx, b.arrive)
}

func (b *stage) arrive(r *kgo.Record) {
	b.noteResult(r)
	user, err := strconv.ParseInt(string(r.Key), 10, 64)
	b.arrivalsMu.Lock()
	defer b.arrivalsMu.Unlock()
	if _, repeated := b.arrivals[user]; err != nil || repeated {
		b.rig.Fail(fmt.Errorf("the result with key %q is repeated or wrong", r.Key))
	}
	b.arrivals[user] = time.Now()
}

type round struct {
	took           time.Duration
	open, restored int64 // sessions of the group, and of the replica that goes
}

func (b *stage) play(ctx context.Context, s scene) (r round, err error) {
	r, err = b.settle(ctx, s)
	if err != nil {
		return r, err
	}
	began := time.Now()
	if err := s.strike(ctx, b.replicas[0]); err != nil {
		return r, err
	}
	// The old process is gone, and only events yet to be written can close these sessions.
	first := b.feeder.Taken() - b.sessions - b.feeder.Events(oracle.Delay)
	err = b.rig.Await(ctx, func(context.Context) error {
		b.arrivalsMu.Lock()
		defer b.arrivalsMu.Unlock()
		for user := first; user < first+probes; user++ {
			at, read := b.arrivals[user]
			if !read {
				return fmt.Errorf("the session of user %d has not come out", user)
			}
			r.took = max(r.took, at.Sub(began))
		}
		return nil
	})
	return r, err
}

// settle starts the scene's replicas, lets them work for a while, and counts their sessions.
func (b *stage) settle(ctx context.Context, s scene) (r round, err error) {
	cast := b.replicas[:s.replicas]
	if err := b.startStaggered(ctx, slices.DeleteFunc(slices.Clone(cast), (*rig.Replica).Running)); err != nil {
		return r, err
	}
	if err := b.awaitProgress(ctx); err != nil {
		return r, err
	}
	if err := rig.Sleep(ctx, 2*time.Second+time.Duration(b.random.Int64N(int64(time.Second)))); err != nil {
		return r, err
	}
	for i, replica := range cast {
		metrics, err := replica.Metrics(ctx)
		if err != nil {
			return r, err
		}
		open := int64(metrics.Sum("sessionizer_open_windows"))
		r.open += open
		if i == 0 {
			r.restored = open
		}
	}
	if r.open < b.sessions {
		return r, fmt.Errorf("only %d sessions are open", r.open)
	}
	return r, nil
}
