package telemetry

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sessionizer/sessionizer/internal/service/status"
)

// keyMetrics are the metrics of keys that need attention. Only the main loop sets them.
type keyMetrics struct {
	splitKeys prometheus.Gauge
	// keyHold has one series, with the labels keyHoldLabels, so keys cannot multiply the series of a scrape.
	keyHold       *prometheus.GaugeVec
	keyHoldLabels []string
}

func (m *keyMetrics) registerKeys(f factory) {
	m.splitKeys = f.gauge("split_keys",
		"Keys found in two of this replica's partitions within the last hour, with no shuffle; up to 1,000.")
	m.keyHold = f.NewGaugeVec(prometheus.GaugeOpts{
		Name: "key_hold_seconds",
		Help: "How far one key of a stage holds the next stage back, for the key that holds it furthest; 0 if none does.",
	}, []string{"stage", "key"})
	m.SetHoldingKey(nil)
}

// SetSplitKeys sets the number of keys that have been found in two partitions.
func (m *keyMetrics) SetSplitKeys(keys int) { m.splitKeys.Set(float64(keys)) }

// SetHoldingKey sets the key that holds a stage back, which is nil if none does.
func (m *keyMetrics) SetHoldingKey(key *status.HoldingKey) {
	labels := []string{"", ""}
	var seconds float64
	if key != nil {
		labels = []string{strconv.Itoa(key.Stage), key.Key}
		seconds = key.Seconds
	}

	if m.keyHoldLabels != nil && !slices.Equal(labels, m.keyHoldLabels) {
		m.keyHold.DeleteLabelValues(m.keyHoldLabels...)
	}
	m.keyHold.WithLabelValues(labels...).Set(seconds)
	m.keyHoldLabels = labels
}
