//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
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

// scenario is a way to take a replica's tasks away.
type scenario struct {
	name     string
	target   time.Duration // the most that the median recovery may take
	replicas int           // the number of replicas that run beforehand
	disrupt  func(context.Context, *rig.Replica) error
}

var scenarios = []scenario{
	{
		name:     "kill -9 and restart",
		target:   2 * time.Second,
		replicas: 1,
		disrupt:  crash,
	},
	{
		name:     "hand-over",
		target:   2 * time.Second,
		replicas: 2,
		disrupt:  func(ctx context.Context, r *rig.Replica) error { return r.Stop(ctx) },
	},
}

// probes is how many successive sessions must come out. That many include sessions of every task.
const probes = 100

func newRecovery(flags *flag.FlagSet) *recovery {
	r := &recovery{}
	flags.Int64Var(&r.sessions, "sessions", 1_000_000, "open sessions")
	flags.IntVar(&r.rounds, "rounds", 5, "times to run each scenario")
	return r
}

func (r *recovery) prepare(o *options) error {
	if r.rounds < 1 || r.sessions < 10*o.rate {
		return errors.New("-rounds must be at least 1, and -sessions ten times -rate")
	}
	for _, w := range o.workloads {
		if !slices.Contains(strings.Split(plainJobs, ","), w.name) {
			return fmt.Errorf("recovery runs only the jobs %s", plainJobs)
		}
	}
	return nil
}

func (r *recovery) run(ctx context.Context, h *harness) error {
	var missed error
	out := newTable("job", "scenario", "open", "restored", "median", "worst", "target", "")
	for _, w := range h.workloads {
		j, err := r.openSessions(ctx, h, w)
		if err != nil {
			return err
		}
		for _, s := range scenarios {
			median, worst, err := j.runRounds(ctx, s, r.rounds)
			if err != nil {
				return err
			}
			verdict := "met"
			if median.took > s.target {
				verdict = "MISSED"
				missed = errors.New("a median is over its target")
			}
			const precision = 10 * time.Millisecond
			out.row(w.name, s.name, median.open, median.restored,
				median.took.Round(precision), worst.took.Round(precision), s.target, verdict)
		}

		j.stopLoad()
		if err := stopAll(ctx, j.running()); err != nil {
			return err
		}
	}
	return errors.Join(out.Flush(), missed)
}

// recoveryJob is a job that keeps a number of sessions open.
type recoveryJob struct {
	*job
	sessions int64
	random   *rand.Rand

	arrivalsMu sync.Mutex
	arrivals   map[int64]time.Time // when each user's session was read
}

// openSessions starts a job with one replica, and writes the events that open its sessions.
func (r *recovery) openSessions(ctx context.Context, h *harness, w workload) (*recoveryJob, error) {
	logf("%s: opening %d sessions", w.name, r.sessions)
	const query = "SELECT user, count(*) AS events, sum(cents) AS cents FROM events GROUP BY user, SESSION('%dms')"
	gapMillis := 1000 * r.sessions / h.rate
	w.query = oracle.Query{SQL: fmt.Sprintf(query, gapMillis)}
	base, err := h.newJob(ctx, w, jobOptions{
		shufflePartitions: inputPartitions,
		tick:              50 * time.Millisecond,
	})
	if err != nil {
		return nil, err
	}
	j := &recoveryJob{
		job:      base,
		sessions: r.sessions,
		random:   rand.New(rand.NewPCG(h.seed, 0)),
		arrivals: map[int64]time.Time{},
	}

	j.feeder.Stream = j.feeder.SingleEventUsers()
	if err := j.feeder.Write(ctx, j.producer, r.sessions); err != nil {
		return nil, err
	}
	if err := j.replicas[0].Start(ctx); err != nil {
		return nil, err
	}
	j.startLoad(ctx)
	return j, j.followOutput(ctx, j.noteArrival)
}

func (j *recoveryJob) noteArrival(r *kgo.Record) {
	j.noteResult(r)
	user, err := strconv.ParseInt(string(r.Key), 10, 64)

	j.arrivalsMu.Lock()
	defer j.arrivalsMu.Unlock()
	if _, repeated := j.arrivals[user]; err != nil || repeated {
		j.rig.Fail(fmt.Errorf("the result with key %q is repeated or wrong", r.Key))
	}
	j.arrivals[user] = time.Now()
}

// round is one run of a scenario.
type round struct {
	took     time.Duration // from the disruption until output has resumed
	open     int64         // the group's sessions
	restored int64         // the sessions of the replica that is disrupted
}

func (j *recoveryJob) runRounds(ctx context.Context, s scenario, n int) (median, worst round, err error) {
	rounds := make([]round, n)
	for i := range rounds {
		rounds[i], err = j.runRound(ctx, s)
		if err != nil {
			return round{}, round{}, err
		}
		logf("%s, %s: %.2f s", j.name, s.name, rounds[i].took.Seconds())
	}
	slices.SortFunc(rounds, func(a, b round) int { return cmp.Compare(a.took, b.took) })
	return rounds[n/2], rounds[n-1], nil
}

func (j *recoveryJob) runRound(ctx context.Context, s scenario) (round, error) {
	r, err := j.settle(ctx, s)
	if err != nil {
		return r, err
	}
	began := time.Now()
	if err := s.disrupt(ctx, j.replicas[0]); err != nil {
		return r, err
	}

	// The old process is gone, and only events yet to be written can close these sessions.
	first := j.feeder.Taken() - j.sessions - j.feeder.Events(oracle.Delay)
	err = j.rig.Await(ctx, func(context.Context) error {
		j.arrivalsMu.Lock()
		defer j.arrivalsMu.Unlock()
		for user := first; user < first+probes; user++ {
			at, read := j.arrivals[user]
			if !read {
				return fmt.Errorf("the session of user %d has not come out", user)
			}
			r.took = max(r.took, at.Sub(began))
		}
		return nil
	})
	return r, err
}

// settle starts the scenario's replicas, lets them work for a while, and counts their sessions.
func (j *recoveryJob) settle(ctx context.Context, s scenario) (r round, err error) {
	members := j.replicas[:s.replicas]
	stopped := slices.DeleteFunc(slices.Clone(members), (*rig.Replica).Running)
	if err := j.startStaggered(ctx, stopped); err != nil {
		return r, err
	}
	if err := j.awaitProgress(ctx); err != nil {
		return r, err
	}
	jitter := time.Duration(j.random.Int64N(int64(time.Second)))
	if err := rig.Sleep(ctx, 2*time.Second+jitter); err != nil {
		return r, err
	}

	for i, replica := range members {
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
	if r.open < j.sessions {
		return r, fmt.Errorf("only %d sessions are open", r.open)
	}
	return r, nil
}
