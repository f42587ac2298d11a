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

// Metrics holds the service's own metrics. Records and results are counted when they
// commit, so that a record that is read again after a failure is not counted twice.
type Metrics struct {
	// Of commits:
	records         *prometheus.CounterVec
	rejects         *prometheus.CounterVec
	losses          *prometheus.CounterVec
	results         prometheus.Counter
	commits         prometheus.Counter
	FailedCommits   prometheus.Counter
	barrierSeconds  prometheus.Histogram
	lastCommit      prometheus.Gauge
	barrierAge      prometheus.Gauge
	CheckpointBytes prometheus.Counter

	// Of the replica:
	ready          prometheus.Gauge
	kafkaReachable prometheus.Gauge
	tasks          prometheus.Gauge
	Rebalances     prometheus.Counter
	RestoreSeconds prometheus.Histogram
	StateRepairs   prometheus.Counter
	PurgesOwed     prometheus.Gauge
	LiveRepairs    prometheus.Counter
	memoryLimit    prometheus.Gauge
	memoryShort    prometheus.Gauge
	waitingTasks   prometheus.Gauge
	Compactions    prometheus.Counter

	// Of the replica's state:
	stateBytes    prometheus.Gauge
	openWindows   prometheus.Gauge
	closedWindows prometheus.Gauge
	waitingEvents prometheus.Gauge
	runningKeys   prometheus.Gauge
	seenIDs       prometheus.Gauge
	shuffleRows   prometheus.Gauge
	shuffleBytes  prometheus.Gauge

	keyMetrics
	throttleMetrics

	// Of each partition:
	lag            *prometheus.GaugeVec
	watermark      *prometheus.GaugeVec
	watermarkDelay *prometheus.GaugeVec
	queueRecords   *prometheus.GaugeVec
	queueBytes     *prometheus.GaugeVec
	idle           *prometheus.GaugeVec
	idleTimeout    *prometheus.GaugeVec
	disorder       *prometheus.GaugeVec
	paused         *prometheus.GaugeVec
	holdsTime      *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) *Metrics {
	f := factory{promauto.With(prometheus.WrapRegistererWithPrefix("sessionizer_", registry))}
	m := &Metrics{}
	m.registerCommits(f)
	m.registerReplica(f)
	m.registerState(f)
	m.registerKeys(f)
	m.registerThrottles(f)
	m.registerPartitions(f)
	return m
}

func (m *Metrics) registerCommits(f factory) {
	m.records = f.counterBy("outcome", "records_total", "Records read and committed, by what became of them.")
	m.rejects = f.counterBy("reason", "rejected_records_total",
		"Bad and late records, and refused rows and results, by reason, once committed.")
	m.losses = f.counterBy("reason", "unusable_values_total",
		"Values that an expression or an aggregate could not use, and took for NULL, by reason, once committed.")
	m.results = f.counter("results_total", "Results committed.")
	m.commits = f.counter("commits_total", "Barriers that committed.")
	m.FailedCommits = f.counter("commit_failures_total", "Barriers that failed, after which tasks were restored.")
	m.barrierSeconds = f.histogram("barrier_duration_seconds", "Time from freezing a barrier to its commit.")
	m.lastCommit = f.gauge("last_commit_timestamp_seconds",
		"When a barrier last committed, in Unix time; 0 before the first.")
	m.barrierAge = f.gauge("barrier_age_seconds",
		"How long the barrier in flight has been trying to commit; 0 if there is none.")
	m.CheckpointBytes = f.counter("checkpoint_bytes_total", "Bytes of committed checkpoints.")

	// Every series starts at 0, so that a query for an increase sees the first.
	m.countRecords(engine.Counts{})
	for _, reason := range record.Reasons {
		m.rejects.WithLabelValues(string(reason))
	}
	for _, concern := range record.Losses {
		m.losses.WithLabelValues(string(concern))
	}
}

func (m *Metrics) registerReplica(f factory) {
	m.ready = f.gauge("ready", "1 while the replica is in the group and has restored its partitions.")
	m.kafkaReachable = f.gauge("kafka_reachable",
		"1 if the brokers gave the end of every partition when they were last asked.")
	m.tasks = f.gauge("tasks", "Partitions, of the input or the shuffle, that this replica is processing.")
	m.Rebalances = f.counter("rebalances_total",
		"Changes to the partitions that this replica has, or to whether it is in the group.")
	m.RestoreSeconds = f.histogram("restore_duration_seconds",
		"Time from a task's assignment until its state is loaded.")
	m.StateRepairs = f.counter("state_repairs_total", "Times that Redis had lost a task's state, and was given it again.")
	m.PurgesOwed = f.gauge("purges_owed", "Tasks whose checkpoints in Redis or the journal may still have an erased key.")
	m.LiveRepairs = f.counter("live_repairs_total", "Times that a fault had a task's live keys written again.")
	m.memoryLimit = f.gauge("memory_limit_bytes", "MEMORY_LIMIT, or the container's; 0 if there is none.")
	m.memoryShort = f.gauge("memory_short", "1 while the replica is near its memory limit, and slows down.")
	m.waitingTasks = f.gauge("tasks_waiting_for_memory", "This replica's partitions whose state does not fit in memory.")
	m.Compactions = f.counter("compactions_total", "Times that a task has given back the memory of a peak.")

	buildInfo := f.NewGauge(prometheus.GaugeOpts{
		Name:        "build_info",
		Help:        "Always 1.",
		ConstLabels: prometheus.Labels{"version": version.String()},
	})
	buildInfo.Set(1)
}

func (m *Metrics) registerState(f factory) {
	m.stateBytes = f.gauge("state_bytes", "About how much memory this replica's state takes.")
	m.openWindows = f.gauge("open_windows", "Open windows in this replica, one for each key. HOP counts its bins.")
	m.closedWindows = f.gauge("closed_windows", "Closed windows that a late event can still correct.")
	m.waitingEvents = f.gauge("waiting_events", "Rows that wait for the session rules or the window functions.")
	m.runningKeys = f.gauge("running_keys", "Keys of running aggregates and window functions. Only STATE_TTL bounds them.")
	m.seenIDs = f.gauge("dedup_ids", "Event ids that are remembered.")
	m.shuffleRows = f.gauge("shuffle_pending_rows",
		"Rows that wait for the next barrier to write them to the shuffle.")
	m.shuffleBytes = f.gauge("shuffle_pending_bytes", "The size of the rows that wait to be written to the shuffle.")
}

func (m *Metrics) registerPartitions(f factory) {
	m.lag = f.partitionGauge("lag_records", "Offsets between a partition's end and what has been processed.")
	m.watermark = f.partitionGauge("watermark_timestamp_seconds", "A partition's watermark, in Unix time.")
	m.watermarkDelay = f.partitionGauge("watermark_delay_seconds",
		"How far a partition's watermark is behind the clock.")
	m.queueRecords = f.partitionGauge("queue_records", "Records that have been fetched and wait to be processed.")
	m.queueBytes = f.partitionGauge("queue_bytes", "The size of the records that wait to be processed.")
	m.disorder = f.partitionGauge("partition_disorder_seconds",
		"The delay by which an input partition's watermark trails its events.")
	m.idleTimeout = f.partitionGauge("partition_idle_timeout_seconds",
		"The silence after which an input partition is idle, or 0 for never.")
	m.idle = f.partitionGauge("partition_idle", "1 if a partition is idle, and so does not hold time back.")
	m.paused = f.partitionGauge("partition_paused",
		"1 if a partition waits for a slower one, for the shuffle to be read, for the schema registry, or for memory.")
	m.holdsTime = f.partitionGauge("partition_holding_time",
		"1 for the partition that holds time back, if one does; the status page says why.")
}

// factory registers the kinds of metric that the service has.
type factory struct{ promauto.Factory }

func (f factory) counter(name, help string) prometheus.Counter {
	return f.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
}

func (f factory) counterBy(label, name, help string) *prometheus.CounterVec {
	return f.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
}

func (f factory) gauge(name, help string) prometheus.Gauge {
	return f.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
}

func (f factory) partitionGauge(name, help string) *prometheus.GaugeVec {
	return f.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{"topic", "partition"})
}

// histogram has buckets for durations from 5 ms to about 41 s.
func (f factory) histogram(name, help string) prometheus.Histogram {
	return f.NewHistogram(prometheus.HistogramOpts{
		Name:    name,
		Help:    help,
		Buckets: prometheus.ExponentialBuckets(0.005, 2, 14),
	})
}

// partitionLabels returns the values of a partitionGauge's labels.
func partitionLabels(p record.Partition) []string {
	return []string{p.Topic, strconv.Itoa(int(p.Number))}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func microsToSeconds(micros int64) float64 { return float64(micros) / 1e6 }

func (m *Metrics) countRecords(counts engine.Counts) {
	for outcome, count := range counts {
		m.records.WithLabelValues(engine.Outcome(outcome).String()).Add(float64(count))
	}
}

func (m *Metrics) countCommit(c status.Commit) {
	m.commits.Inc()
	m.lastCommit.Set(microsToSeconds(c.Done.UnixMicro()))
	m.barrierSeconds.Observe(c.Done.Sub(c.Frozen).Seconds())

	m.results.Add(float64(c.Results))
	for reason, count := range c.Stats.Rejects {
		m.rejects.WithLabelValues(string(reason)).Add(float64(count))
	}
	for concern, count := range c.Stats.Losses() {
		m.losses.WithLabelValues(string(concern)).Add(float64(count))
	}
	m.countRecords(c.Counts)
}

// SetLag sets a partition's lag.
func (m *Metrics) SetLag(p record.Partition, offsets int64) {
	m.lag.WithLabelValues(partitionLabels(p)...).Set(float64(offsets))
}

// SetWatermark sets a partition's watermark, and how far that is behind now.
func (m *Metrics) SetWatermark(p record.Partition, micros int64, now time.Time) {
	labels := partitionLabels(p)
	m.watermarkDelay.WithLabelValues(labels...).Set(microsToSeconds(now.UnixMicro() - micros))
	m.watermark.WithLabelValues(labels...).Set(microsToSeconds(micros))
}

// SetTiming sets the delay and the idle timeout that an input partition has now.
func (m *Metrics) SetTiming(p record.Partition, delay, idleTimeout time.Duration) {
	labels := partitionLabels(p)
	m.disorder.WithLabelValues(labels...).Set(delay.Seconds())
	m.idleTimeout.WithLabelValues(labels...).Set(idleTimeout.Seconds())
}

// Flow describes a partition's queue of fetched records, and why the partition may be standing still.
type Flow struct {
	Records, Bytes          int
	Idle, Paused, HoldsTime bool
}

// SetFlow sets the gauges of a partition's Flow.
func (m *Metrics) SetFlow(p record.Partition, f Flow) {
	labels := partitionLabels(p)
	m.queueRecords.WithLabelValues(labels...).Set(float64(f.Records))
	m.queueBytes.WithLabelValues(labels...).Set(float64(f.Bytes))
	m.idle.WithLabelValues(labels...).Set(oneIf(f.Idle))
	m.paused.WithLabelValues(labels...).Set(oneIf(f.Paused))
	m.holdsTime.WithLabelValues(labels...).Set(oneIf(f.HoldsTime))
}

// Forget removes the series of a partition that the replica no longer has.
func (m *Metrics) Forget(p record.Partition) {
	all := []*prometheus.GaugeVec{
		m.lag, m.watermark, m.watermarkDelay, m.queueRecords, m.queueBytes, m.idle, m.paused, m.holdsTime,
		m.disorder, m.idleTimeout,
	}
	for _, gauges := range all {
		gauges.DeleteLabelValues(partitionLabels(p)...)
	}
}

// Totals describes a whole replica: what all its tasks hold, and how it is doing.
type Totals struct {
	operator.Size
	Tasks, WaitingTasks         int
	SeenIDs                     int // the event ids that are remembered
	ShuffleRows, ShuffleBytes   int // that wait for the next barrier
	StateBytes, MemoryLimit     int64
	MemoryShort, KafkaReachable bool
	BarrierAge                  time.Duration // 0 if no barrier is in flight
}

// SetKafkaReachable sets one gauge of Totals. It serves during start-up, before there are Totals.
func (m *Metrics) SetKafkaReachable(reachable bool) { m.kafkaReachable.Set(oneIf(reachable)) }

// SetTotals sets the gauges of Totals.
func (m *Metrics) SetTotals(t Totals) {
	m.stateBytes.Set(float64(t.StateBytes))
	m.memoryLimit.Set(float64(t.MemoryLimit))
	m.memoryShort.Set(oneIf(t.MemoryShort))
	m.SetKafkaReachable(t.KafkaReachable)
	m.barrierAge.Set(t.BarrierAge.Seconds())
	m.tasks.Set(float64(t.Tasks))
	m.waitingTasks.Set(float64(t.WaitingTasks))

	m.openWindows.Set(float64(t.Open))
	m.closedWindows.Set(float64(t.Closed))
	m.waitingEvents.Set(float64(t.Waiting))
	m.runningKeys.Set(float64(t.Keys))
	m.seenIDs.Set(float64(t.SeenIDs))
	m.shuffleRows.Set(float64(t.ShuffleRows))
	m.shuffleBytes.Set(float64(t.ShuffleBytes))
}
