// Package fetch reads the committed records of partitions, from offsets that the caller chooses.
//
// The Kafka client's own consumer unpacks every fetch whole, into an object for each record. So a Fetcher uses the
// client only for its connections, with their TLS, logins and waits under a quota, and makes the requests itself. What
// it gives is batch.Runs, which are still compressed.
//
// Each partition's offsets come in order, once, and with none left out. A Fetcher never moves an offset by itself: if
// the log no longer has the next one, or no longer has what was read, the partition halts with an error. It tries
// again after every other failure.
//
// One goroutine for each broker, a source, has at most one fetch in flight, so a broker that is slow or dead holds up
// only its own partitions. One more goroutine finds the leaders. One mutex guards all their state, and is never held
// during a request.
package fetch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/batch"
)

// Options tunes a Fetcher. Only Rack, IdleWait, Linger and Limits may be zero.
type Options struct {
	Topics         []string      // all whose partitions may be started
	Rack           string        // lets the leaders name a replica in that rack to fetch from
	MaxBytes       int32         // the most in one fetch
	PartitionBytes int32         // the most for one partition in a fetch
	MinBytes       int32         // what a broker waits for before it answers
	MaxWait        time.Duration // the longest that a broker waits for MinBytes
	// IdleWait replaces MaxWait once a broker has had nothing for that long. A partition that is added ends such a
	// fetch, which costs a connection.
	IdleWait time.Duration
	// Linger is how long records gather after a small fetch that has caught up. A fetch costs as much as hundreds of
	// records.
	Linger time.Duration
	Limits batch.Limits
}

// Fetched is the next offsets of one partition, or why they have not come.
type Fetched struct {
	Partition record.Partition
	TopicID   [16]byte   // zero if the broker does not give it
	Records   record.Run // empty if there is an error
	Err       error      // retry.Fatal if the partition has halted

	end place // after the Records
}

// FromOtherTopic reports whether the records are known to come from a topic that has been
// deleted and created again since it had the given id.
func (f *Fetched) FromOtherTopic(id [16]byte) bool {
	return f.Records.Len() > 0 && record.Recreated(id, f.TopicID)
}

// Fetcher fetches ahead of its caller, and holds at most about two fetches from each broker.
// It is safe for concurrent use, and only Close waits.
type Fetcher struct {
	client   *kgo.Client
	options  Options
	unpacker *batch.Unpacker

	ctx      context.Context // ends with Close
	cancel   context.CancelFunc
	running  sync.WaitGroup
	arrived  signal
	withheld signal
	refresh  signal        // has the leaders looked up again
	slots    chan struct{} // has an element for each fetch in flight

	mu         sync.Mutex // guards the fields below, and those of the partitions and the sources
	partitions map[record.Partition]*partition
	holding    []*partition // those that hold something, the one that has done so for longest first
	sources    map[int32]*source
	routes     map[record.Partition]route // from the last metadata
	sizer      sizer
	nextCommit time.Time // or zero
	// leadersOnlyUntil keeps a leader from referring fetches again to a replica that has just failed.
	leadersOnlyUntil time.Time
	withheldTopics   []string
}

// New returns a Fetcher with no partitions, on a client that connect makes. The caller must Close it.
func New(connect func(...kgo.Opt) (*kgo.Client, error), options Options) (*Fetcher, error) {
	const framingBytes = 4 << 20 // for all of a response but its batches
	maxStored := int32(options.Limits.Stored())
	options.MaxBytes = min(options.MaxBytes, maxStored)
	client, err := connect(kgo.BrokerMaxReadBytes(maxStored+framingBytes), kgo.FetchMaxBytes(options.MaxBytes))
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	f := &Fetcher{
		client:     client,
		options:    options,
		unpacker:   batch.NewUnpacker(options.Limits),
		ctx:        ctx,
		cancel:     cancel,
		arrived:    newSignal(),
		withheld:   newSignal(),
		refresh:    newSignal(),
		slots:      make(chan struct{}, options.Limits.Fetches()),
		partitions: map[record.Partition]*partition{},
		sources:    map[int32]*source{},
		sizer:      sizer{maxBytes: options.MaxBytes},
	}
	f.running.Go(f.followLeaders)
	return f, nil
}

// Close ends the fetches, and closes the connections.
func (f *Fetcher) Close() {
	f.cancel()
	f.running.Wait()
	f.client.Close()
}

// Start fetches a partition from one offset, until it has reached another. The last Run may go beyond that.
// If the partition was being fetched, that stops first.
func (f *Fetcher) Start(name record.Partition, from, to int64) {
	f.Stop(name)
	f.mu.Lock()
	defer f.mu.Unlock()
	p := newPartition(name, from, to)
	if slices.Contains(f.withheldTopics, name.Topic) {
		p.released = from
	}
	f.partitions[name] = p
	if known, isKnown := f.routes[name]; isKnown {
		f.follow(p, known)
	} else {
		f.refresh.raise()
	}
}

// Stop ends the fetching of a partition, and discards what has not been taken.
func (f *Fetcher) Stop(name record.Partition) {
	f.unpacker.Evict(name)
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.partitions[name]; p != nil {
		f.discard(p)
		f.assign(p, noBroker)
		delete(f.partitions, name)
	}
}

// Pause leaves a partition out of the fetches until Resume. What it holds can still be taken, and does not keep the
// other partitions from being fetched.
func (f *Fetcher) Pause(name record.Partition) {
	f.unpacker.Evict(name)
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.partitions[name]; p != nil {
		p.isPaused = true
		f.shed(p)
		f.wakeHeldBack()
	}
}

// Resume undoes Pause.
func (f *Fetcher) Resume(name record.Partition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if p := f.partitions[name]; p != nil {
		p.isPaused = false
		p.wakeSource()
	}
}

// NextCommit says when the caller's next timed commit is due. Records that come sooner bring no result sooner, so
// they may gather for longer than the Options' Linger, until just before that time.
func (f *Fetcher) NextCommit(at time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nextCommit = at
}

// Arrived returns a channel that delivers once something new can be taken. It may deliver in vain.
func (f *Fetcher) Arrived() <-chan struct{} { return f.arrived }

// Take returns all that is held and not withheld, for the partitions that wanted accepts, or for all if wanted is nil.
// It asks first about those that have waited longest. wanted must not call the Fetcher.
func (f *Fetcher) Take(wanted func(record.Partition) bool) (taken []Fetched) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.holding = slices.DeleteFunc(f.holding, func(p *partition) bool {
		if wanted != nil && !wanted(p.name) {
			return false
		}
		taken = p.takeReleased(taken)
		return len(p.held) == 0
	})
	if len(taken) > 0 {
		f.wakeHeldBack()
	}
	return taken
}

// hold keeps a Run or an error for Take.
func (f *Fetcher) hold(p *partition, run record.Run, err error) {
	if len(p.held) == 0 {
		f.holding = append(f.holding, p)
	}
	p.held = append(p.held, Fetched{Partition: p.name, TopicID: p.route.topicID, Records: run, Err: err, end: p.next})
	p.heldBytes += run.Bytes()
	p.heldFootprint += run.Footprint()
	if p.next.offset > p.released {
		f.withheld.raise()
		return
	}
	f.arrived.raise()
}

func (f *Fetcher) discard(p *partition) {
	f.holding = slices.DeleteFunc(f.holding, func(other *partition) bool { return other == p })
	p.clearHeld()
	f.wakeHeldBack()
}

// shed has a paused partition fetch again what it holds, if the paused partitions hold too much together.
func (f *Fetcher) shed(p *partition) {
	if !p.isPaused || p.isHalted {
		return
	}
	footprint := 0
	for _, other := range f.holding {
		if other.isPaused {
			footprint += other.heldFootprint
		}
	}
	if footprint > f.options.Limits.Waiting()/4 {
		f.discard(p)
		p.next = p.taken
	}
}

// isFull reports whether the partitions that are not paused hold all that the memory limit allows.
func (f *Fetcher) isFull() bool {
	held := 0
	for _, p := range f.holding {
		if !p.isPaused {
			held += p.heldBytes
		}
	}
	return held >= 2*cap(f.slots)*int(f.options.MaxBytes)
}

func (f *Fetcher) wakeHeldBack() {
	for _, s := range f.sources {
		if s.isHeldBack {
			s.wake.raise()
		}
	}
}

// signal wakes one goroutine. Raising it again before that has woken changes nothing.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
