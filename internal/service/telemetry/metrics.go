// Package telemetry serves the service's metrics, health, status page and profiles over HTTP.
package telemetry

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sessionizer/sessionizer/internal/base/version"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// Metrics are the service's own. Records and results are counted when they
// commit, so that what is read again after a failure is not counted twice.
type Metrics struct {
	records, rejects, losses *prometheus.CounterVec
	results, commits         prometheus.Counter
	barrierSeconds           prometheus.Histogram
	Rebalances               prometheus.Counter
	FailedCommits            prometheus.Counter
	CheckpointBytes          prometheus.Counter
	Refills                  prometheus.Counter
	RestoreSeconds           prometheus.Histogram

	tasks, openWindows, closedWindows, waitingEvents, runningKeys, seenIDs, shuffleRows, shuffleBytes prometheus.Gauge
	stateBytes, memoryLimit, memoryShort, ready, kafkaReachable, lastCommit, barrierAge               prometheus.Gauge
	lag, watermark, watermarkDelay, queueRecords, queueBytes, idle, paused, holdsTime                 *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) *Metrics {
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("sessionizer_", registry))
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	seconds := func(name, help string) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.005, 2, 14)})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	byPartition := func(name, help string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"topic", "partition"})
	}
	m := &Metrics{
		records: factory.NewCounterVec(prometheus.CounterOpts{Name: "records_total", Help: "Records read and committed, by what became of them."},
			[]string{"outcome"}),
		rejects: factory.NewCounterVec(prometheus.CounterOpts{Name: "rejected_records_total", Help: "Bad and late records, and refused rows and results, by reason, once committed."},
			[]string{"reason"}),
		losses: factory.NewCounterVec(prometheus.CounterOpts{Name: "unusable_values_total", Help: "Values that an expression or an aggregate could not use, and took for NULL, by reason, once committed."},
			[]string{"reason"}),
		Rebalances:      counter("rebalances_total", "Changes to the partitions that this replica has, or to whether it is in the group."),
		results:         counter("results_total", "Results committed."),
		commits:         counter("commits_total", "Barriers that committed."),
		FailedCommits:   counter("commit_failures_total", "Barriers that failed, after which tasks were restored."),
		CheckpointBytes: counter("checkpoint_bytes_total", "Bytes of committed checkpoints."),
		Refills:         counter("state_repairs_total", "Times that Redis had lost a task's state, and was given it again."),
		barrierSeconds:  seconds("barrier_duration_seconds", "Time from freezing a barrier to its commit."),
		RestoreSeconds:  seconds("restore_duration_seconds", "Time from a task's assignment until its state is loaded."),
		tasks:           gauge("tasks", "Partitions, of the input or the shuffle, that this replica is processing."),
		openWindows:     gauge("open_windows", "Open windows in this replica, one for each key. HOP counts its bins."),
		closedWindows:   gauge("closed_windows", "Closed windows that a late event can still correct."),
		waitingEvents:   gauge("waiting_events", "Rows that wait for the session rules or the window functions."),
		runningKeys:     gauge("running_keys", "Keys of running aggregates and window functions, which STATE_TTL bounds."),
		seenIDs:         gauge("dedup_ids", "Event ids that are remembered."),
		shuffleRows:     gauge("shuffle_pending_rows", "Rows that wait for the next barrier to write them to the shuffle."),
		shuffleBytes:    gauge("shuffle_pending_bytes", "The size of the rows that wait to be written to the shuffle."),
		stateBytes:      gauge("state_bytes", "About how much memory this replica's state takes."),
		memoryLimit:     gauge("memory_limit_bytes", "MEMORY_LIMIT, or the container's; 0 if there is none."),
		memoryShort:     gauge("memory_short", "1 while the replica is near its memory limit, and slows down."),
		ready:           gauge("ready", "1 while the replica is in the group and has restored its partitions."),
		kafkaReachable:  gauge("kafka_reachable", "1 if the brokers gave the end of every partition when they were last asked."),
		lastCommit:      gauge("last_commit_timestamp_seconds", "When a barrier last committed, in Unix time; 0 before the first."),
		barrierAge:      gauge("barrier_age_seconds", "How long the barrier in flight has been trying to commit; 0 if there is none."),
		holdsTime:       byPartition("partition_holding_time", "1 for the partition that holds time back, if one does; the status page says why."),
		watermarkDelay:  byPartition("watermark_delay_seconds", "How far a partition's watermark is behind the clock."),
		queueRecords:    byPartition("queue_records", "Records that have been fetched and wait to be processed."),
		queueBytes:      byPartition("queue_bytes", "The size of the records that wait to be processed."),
		idle:            byPartition("partition_idle", "1 if a partition is idle, and so does not hold time back."),
		paused:          byPartition("partition_paused", "1 if a partition waits for a slower one, for the shuffle to be read, or for the schema registry."),
		lag:             byPartition("lag_records", "Offsets between a partition's end and what has been processed."),
		watermark:       byPartition("watermark_timestamp_seconds", "A partition's watermark, in Unix time."),
	}
	factory.NewGauge(prometheus.GaugeOpts{Name: "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version.String()}}).Set(1)
	m.countRecords(engine.Counts{})
	for _, reason := range record.Reasons {
		m.rejects.WithLabelValues(string(reason))
	}
	for _, concern := range record.Losses {
		m.losses.WithLabelValues(string(concern))
	}
	return m
}

func (m *Metrics) countRecords(counts engine.Counts) {
	for outcome, n := range counts {
		m.records.WithLabelValues(engine.Outcome(outcome).String()).Add(float64(n))
	}
}

func (m *Metrics) committed(c status.Commit) {
	m.commits.Inc()
	m.lastCommit.Set(float64(c.Done.UnixMicro()) / 1e6)
	m.barrierSeconds.Observe(c.Done.Sub(c.Frozen).Seconds())
	m.results.Add(float64(c.Results))
	for reason, n := range c.Tally.Rejects {
		m.rejects.WithLabelValues(string(reason)).Add(float64(n))
	}
	for concern, n := range c.Tally.Losses() {
		m.losses.WithLabelValues(string(concern)).Add(float64(n))
	}
	m.countRecords(c.Counts)
}

func labels(p record.Partition) []string { return []string{p.Topic, strconv.Itoa(int(p.Number))} }

// SetLag sets a partition's lag.
func (m *Metrics) SetLag(p record.Partition, offsets int64) {
	m.lag.WithLabelValues(labels(p)...).Set(float64(offsets))
}

// SetWatermark sets a partition's watermark.
func (m *Metrics) SetWatermark(p record.Partition, micros int64, now time.Time) {
	m.watermarkDelay.WithLabelValues(labels(p)...).Set(float64(now.UnixMicro()-micros) / 1e6)
	m.watermark.WithLabelValues(labels(p)...).Set(float64(micros) / 1e6)
}

// Flow is a partition's queue, and why it may be standing still.
type Flow struct {
	Records, Bytes          int
	Idle, Paused, HoldsTime bool
}

var flag = map[bool]float64{true: 1}

// SetFlow sets a partition's Flow.
func (m *Metrics) SetFlow(p record.Partition, f Flow) {
	m.queueRecords.WithLabelValues(labels(p)...).Set(float64(f.Records))
	m.queueBytes.WithLabelValues(labels(p)...).Set(float64(f.Bytes))
	m.idle.WithLabelValues(labels(p)...).Set(flag[f.Idle])
	m.paused.WithLabelValues(labels(p)...).Set(flag[f.Paused])
	m.holdsTime.WithLabelValues(labels(p)...).Set(flag[f.HoldsTime])
}

// Totals is what all of a replica's tasks hold.
type Totals struct {
	operator.Size
	Tasks, SeenIDs, ShuffleRows, ShuffleBytes int
	StateBytes, MemoryLimit                   int64
	MemoryShort, KafkaReachable               bool
	BarrierAge                                time.Duration
}

// SetKafkaReachable is for the start, before there are Totals.
func (m *Metrics) SetKafkaReachable(reachable bool) { m.kafkaReachable.Set(flag[reachable]) }

// SetTotals sets the gauges that have no labels.
func (m *Metrics) SetTotals(t Totals) {
	m.stateBytes.Set(float64(t.StateBytes))
	m.memoryLimit.Set(float64(t.MemoryLimit))
	m.memoryShort.Set(flag[t.MemoryShort])
	m.SetKafkaReachable(t.KafkaReachable)
	m.barrierAge.Set(t.BarrierAge.Seconds())
	m.tasks.Set(float64(t.Tasks))
	m.openWindows.Set(float64(t.Open))
	m.closedWindows.Set(float64(t.Closed))
	m.waitingEvents.Set(float64(t.Waiting))
	m.runningKeys.Set(float64(t.Keys))
	m.seenIDs.Set(float64(t.SeenIDs))
	m.shuffleRows.Set(float64(t.ShuffleRows))
	m.shuffleBytes.Set(float64(t.ShuffleBytes))
}

// Forget removes the series of a partition that the replica no longer has.
func (m *Metrics) Forget(p record.Partition) {
	for _, gauges := range []*prometheus.GaugeVec{m.lag, m.watermark, m.watermarkDelay, m.queueRecords, m.queueBytes, m.idle, m.paused, m.holdsTime} {
		gauges.DeleteLabelValues(labels(p)...)
	}
}
