package telemetry

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sessionizer/sessionizer/internal/service/status"
)

// tableMetric is one figure of each table.
type tableMetric struct {
	description *prometheus.Desc
	kind        prometheus.ValueType
	// measure reports false if the table has no such figure.
	measure func(status.Table) (float64, bool)
}

// tableCollector reads the tables at each scrape, so it also shows them while they load.
type tableCollector struct {
	page    *status.Page
	metrics []tableMetric
}

func newTableCollector(page *status.Page) *tableCollector {
	c := &tableCollector{page: page}
	c.add(prometheus.GaugeValue, "rows", "A table's rows.",
		func(t status.Table) (float64, bool) { return float64(t.Rows), t.Loaded })
	c.add(prometheus.GaugeValue, "bytes", "The memory that a table takes.",
		func(t status.Table) (float64, bool) { return float64(t.Bytes), t.Loaded })
	c.add(prometheus.GaugeValue, "age_seconds",
		"The time since a table's file was last read, or since the timestamp of its topic's newest record.",
		func(t status.Table) (float64, bool) {
			return time.Since(time.UnixMicro(int64(t.Changed))).Seconds(), t.Changed != status.Never
		})
	c.add(prometheus.GaugeValue, "stale",
		"1 while a table loads, while its topic cannot be read to its end, or while its file cannot be read again.",
		func(t status.Table) (float64, bool) { return oneIf(!t.Loaded || t.Problem != ""), true })
	c.add(prometheus.CounterValue, "lookups_total", "Events that have looked for a row in a table.",
		func(t status.Table) (float64, bool) { return float64(t.Lookups), true })
	c.add(prometheus.CounterValue, "misses_total", "Events that have found no row in a table.",
		func(t status.Table) (float64, bool) { return float64(t.Misses), true })
	c.add(prometheus.CounterValue, "null_keys_total", "Events that had no key to look up in a table.",
		func(t status.Table) (float64, bool) { return float64(t.NullKeys), true })
	c.add(prometheus.CounterValue, "bad_records_total", "Records of a table's topic that could not be read.",
		func(t status.Table) (float64, bool) { return float64(t.BadRecords), true })
	return c
}

func (c *tableCollector) add(kind prometheus.ValueType, name, help string, measure func(status.Table) (float64, bool)) {
	description := prometheus.NewDesc("sessionizer_table_"+name, help, []string{"table", "source"}, nil)
	c.metrics = append(c.metrics, tableMetric{description: description, kind: kind, measure: measure})
}

// Describe implements prometheus.Collector.
func (c *tableCollector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, metric := range c.metrics {
		descriptions <- metric.description
	}
}

// Collect implements prometheus.Collector.
func (c *tableCollector) Collect(samples chan<- prometheus.Metric) {
	for _, t := range c.page.Tables() {
		name := strings.ToValidUTF8(t.Name, "\uFFFD")
		for _, metric := range c.metrics {
			if figure, exists := metric.measure(t); exists {
				samples <- prometheus.MustNewConstMetric(metric.description, metric.kind, figure, name, t.Source)
			}
		}
	}
}
