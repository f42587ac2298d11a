// Package telemetry serves the service's metrics and health over HTTP.
package telemetry

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Metrics are the service's own. Records and results are counted when they
// commit, so that what is read again after a failure is not counted twice.
type Metrics struct {
	records         *prometheus.CounterVec
	Results         prometheus.Counter
	Commits         prometheus.Counter
	FailedCommits   prometheus.Counter
	CheckpointBytes prometheus.Counter
	Refills         prometheus.Counter
	BarrierSeconds  prometheus.Histogram
	RestoreSeconds  prometheus.Histogram

	tasks, openWindows, closedWindows, waitingEvents, runningKeys, seenIDs, shuffleRows, shuffleBytes prometheus.Gauge
	stateBytes, memoryLimit, memoryShort                                                              prometheus.Gauge
	lag, watermark, queueRecords, queueBytes, idle, paused                                            *prometheus.GaugeVec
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
		Results:         counter("results_total", "Results committed."),
		Commits:         counter("commits_total", "Barriers that committed."),
		FailedCommits:   counter("commit_failures_total", "Barriers that failed, after which tasks were restored."),
		CheckpointBytes: counter("checkpoint_bytes_total", "Bytes of committed checkpoints."),
		Refills:         counter("state_repairs_total", "Times that Redis had lost a task's state, and was given it again."),
		BarrierSeconds:  seconds("barrier_duration_seconds", "Time from freezing a barrier to its commit."),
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
		queueRecords:    byPartition("queue_records", "Records that have been fetched and wait to be processed."),
		queueBytes:      byPartition("queue_bytes", "The size of the records that wait to be processed."),
		idle:            byPartition("partition_idle", "1 if a partition is idle, and so does not hold time back."),
		paused:          byPartition("partition_paused", "1 if a partition waits for a slower one, for the shuffle to be read, or for the schema registry."),
		lag:             byPartition("lag_records", "Offsets between a partition's end and what has been processed."),
		watermark:       byPartition("watermark_timestamp_seconds", "A partition's watermark, in Unix time."),
	}
	m.CountRecords(engine.Counts{})
	return m
}

// CountRecords adds committed records to sessionizer_records_total.
func (m *Metrics) CountRecords(counts engine.Counts) {
	for outcome, n := range counts {
		m.records.WithLabelValues(engine.Outcome(outcome).String()).Add(float64(n))
	}
}

func labels(p format.Partition) []string { return []string{p.Topic, strconv.Itoa(int(p.Number))} }

// SetLag sets a partition's lag.
func (m *Metrics) SetLag(p format.Partition, offsets int64) {
	m.lag.WithLabelValues(labels(p)...).Set(float64(offsets))
}

// SetWatermark sets a partition's watermark.
func (m *Metrics) SetWatermark(p format.Partition, micros int64) {
	m.watermark.WithLabelValues(labels(p)...).Set(float64(micros) / 1e6)
}

// Flow is a partition's queue, and why it may be standing still.
type Flow struct {
	Records, Bytes int
	Idle, Paused   bool
}

var flag = map[bool]float64{true: 1}

// SetFlow sets a partition's Flow.
func (m *Metrics) SetFlow(p format.Partition, f Flow) {
	m.queueRecords.WithLabelValues(labels(p)...).Set(float64(f.Records))
	m.queueBytes.WithLabelValues(labels(p)...).Set(float64(f.Bytes))
	m.idle.WithLabelValues(labels(p)...).Set(flag[f.Idle])
	m.paused.WithLabelValues(labels(p)...).Set(flag[f.Paused])
}

// Totals is what all of a replica's tasks hold.
type Totals struct {
	operator.Size
	Tasks, SeenIDs, ShuffleRows, ShuffleBytes int
	StateBytes, MemoryLimit                   int64
	MemoryShort                               bool
}

// SetTotals sets the gauges that have no labels.
func (m *Metrics) SetTotals(t Totals) {
	m.stateBytes.Set(float64(t.StateBytes))
	m.memoryLimit.Set(float64(t.MemoryLimit))
	m.memoryShort.Set(flag[t.MemoryShort])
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
func (m *Metrics) Forget(p format.Partition) {
	for _, gauges := range []*prometheus.GaugeVec{m.lag, m.watermark, m.queueRecords, m.queueBytes, m.idle, m.paused} {
		gauges.DeleteLabelValues(labels(p)...)
	}
}
