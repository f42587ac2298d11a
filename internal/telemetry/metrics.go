// Package telemetry serves the service's metrics and health over HTTP.
package telemetry

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Metrics are the service's own. Records and results are counted when they
// commit, so that what is read again after a failure is not counted twice.
type Metrics struct {
	records         *prometheus.CounterVec
	Results         prometheus.Counter
	Commits         prometheus.Counter
	FailedCommits   prometheus.Counter
	CheckpointBytes prometheus.Counter
	BarrierSeconds  prometheus.Histogram
	RestoreSeconds  prometheus.Histogram
	Tasks           prometheus.Gauge
	OpenWindows     prometheus.Gauge
	lag, watermark  *prometheus.GaugeVec
}

func newMetrics(registry prometheus.Registerer) *Metrics {
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("sessionizer_", registry))
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	seconds := func(name, help string) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.005, 2, 14)})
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
		BarrierSeconds:  seconds("barrier_duration_seconds", "Time from freezing a barrier to its commit."),
		RestoreSeconds:  seconds("restore_duration_seconds", "Time from a task's assignment until its state is loaded."),
		Tasks:           factory.NewGauge(prometheus.GaugeOpts{Name: "tasks", Help: "Partitions that this replica is processing."}),
		OpenWindows:     factory.NewGauge(prometheus.GaugeOpts{Name: "open_windows", Help: "Open sessions in this replica."}),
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

// Forget removes the series of a partition that the replica no longer has.
func (m *Metrics) Forget(p format.Partition) {
	m.lag.DeleteLabelValues(labels(p)...)
	m.watermark.DeleteLabelValues(labels(p)...)
}
