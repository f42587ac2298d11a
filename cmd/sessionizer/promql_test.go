//go:build unix

package main

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const metricPrefix = "sessionizer_"

// These patterns read as much of PromQL as the alerts, the dashboard and the manual use.
var (
	// promMatcher captures a label, and the value or pattern that the label is compared with.
	promMatcher = regexp.MustCompile(`(\w+)(?:=~|!~|!=|=)"([^"]*)"`)
	// promGrouping captures the labels of a clause such as "by (job, namespace)".
	promGrouping = regexp.MustCompile(`\b(?:by|without|on|ignoring|group_left|group_right) ?\(([^)]*)\)`)
	promRange    = regexp.MustCompile(`\[[^\]]*\]`)
	// promName captures a name, and then a function's opening parenthesis or a metric's matchers.
	promName = regexp.MustCompile(`\b([a-zA-Z_]\w*)(\(|\{[^}]*\})?`)

	promKeywords = []string{"and", "or", "unless", "offset", "sum", "min", "max", "count"}
	// targetLabels are the labels that Prometheus adds to every series.
	targetLabels = []string{"job", "namespace", "instance"}
	// enumeratedLabels are the labels whose values the service exports from its start, so that a scrape has them all.
	enumeratedLabels = []string{"outcome", "reason"}
)

// labelValues holds the values that each label of one metric has.
type labelValues map[string][]string

// scrape describes the metrics that a running service exports.
type scrape struct {
	families []string               // the names of the service's own metric families
	series   map[string]labelValues // by the name that PromQL uses, for all metrics
}

// scrapeService runs the service and reads its metrics. It waits for a committed record, because a partition has no
// series before that.
func scrapeService(t *testing.T) scrape {
	t.Helper()
	bed := testbed.Embedded(t)
	bed.CreateTopic(bed.Input, 1, nil)
	bed.Produce(&kgo.Record{
		Key:   []byte("ada"),
		Value: []byte("{}"),
	})
	plans := testbed.File(t, "plans.csv", "user,plan\nada,pro\n")
	query := "QUERY=SELECT e._key, first(p.plan) FROM e LEFT JOIN '" + plans + "' AS p ON p.user = e._key " +
		"GROUP BY e._key, SESSION('30m')"
	service := spawn(t, bed.Environ("LOG_FORMAT=json", query), "run").awaitTask()
	address := firstCapture(t, `"http":"([^"]+)"`, service.log.String())

	testbed.Eventually(t, "the record shows in the metrics", func() bool {
		return strings.Contains(fetchMetrics(t, address), "watermark_timestamp_seconds{")
	})
	// A scrape is not atomic, so the scrape that first showed the record may lack some series.
	return parseScrape(fetchMetrics(t, address))
}

func fetchMetrics(t *testing.T, address string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	testbed.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()

	body, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	return string(body)
}

// parseScrape reads Prometheus's text format, and adds the metric "up", which Prometheus itself records.
func parseScrape(text string) scrape {
	s := scrape{
		families: captures(`# TYPE (`+metricPrefix+`\w+)`, text),
		series:   map[string]labelValues{"up": {}},
	}
	for _, sample := range regexp.MustCompile(`(?m)^(\w+)(.*)`).FindAllStringSubmatch(text, -1) {
		metric := sample[1]
		if s.series[metric] == nil {
			s.series[metric] = labelValues{}
		}
		for _, match := range promMatcher.FindAllStringSubmatch(sample[2], -1) {
			label := match[1]
			s.series[metric][label] = append(s.series[metric][label], match[2])
		}
	}
	return s
}

// check fails the test for each name in a PromQL expression that the service does not export.
func (s scrape) check(t *testing.T, where, expression string, resultLabels ...string) {
	t.Helper()
	for _, name := range s.unknownNames(expression, resultLabels...) {
		t.Errorf("%s names %s, which does not exist, in: %s", where, name, expression)
	}
}

// unknownNames describes the metrics, labels and values in a PromQL expression that the service does not export. It
// also describes each of resultLabels that the expression's result would lack.
func (s scrape) unknownNames(expression string, resultLabels ...string) []string {
	var unknown []string
	availableLabels := slices.Clone(targetLabels)

	selectors := promGrouping.ReplaceAllString(expression, "")
	selectors = promRange.ReplaceAllString(selectors, "")
	for _, match := range promName.FindAllStringSubmatch(selectors, -1) {
		name := match[1]
		isFunction := match[2] == "("
		if isFunction || slices.Contains(promKeywords, name) {
			continue
		}
		unknown = append(unknown, s.unknownInSelector(name, match[2])...)
		for label := range s.series[name] {
			availableLabels = append(availableLabels, label)
		}
	}

	groupings := strings.Join(captures(promGrouping.String(), expression), " ")
	groupLabels := captures(`(\w+)`, groupings)
	for _, label := range groupLabels {
		if !slices.Contains(availableLabels, label) {
			unknown = append(unknown, "the label "+label)
		}
	}
	for _, label := range resultLabels {
		if !slices.Contains(groupLabels, label) {
			unknown = append(unknown, "the label "+label+" of the result")
		}
	}
	return unknown
}

// unknownInSelector describes what one metric's selector names that the service does not export.
func (s scrape) unknownInSelector(metric, matchers string) []string {
	var unknown []string
	labels, exported := s.series[metric]
	if !exported {
		unknown = append(unknown, "the metric "+metric)
	}

	for _, match := range promMatcher.FindAllStringSubmatch(matchers, -1) {
		label := match[1]
		if labels[label] == nil && !slices.Contains(targetLabels, label) {
			unknown = append(unknown, "the label "+label+" of "+metric)
			continue
		}
		if !slices.Contains(enumeratedLabels, label) {
			continue
		}
		for alternative := range strings.SplitSeq(match[2], "|") {
			pattern := regexp.MustCompile("^" + alternative + "$")
			if !slices.ContainsFunc(labels[label], pattern.MatchString) {
				unknown = append(unknown, "the "+label+" "+alternative)
			}
		}
	}
	return unknown
}
