//go:build unix

package main

import (
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const metricPrefix = "sessionizer_"

// scrape is what a running service exports.
type scrape struct {
	families []string                       // the service's own
	series   map[string]map[string][]string // the values of each label of each series
}

// scrapeService waits for a committed record, since a partition has no series before that.
func scrapeService(t *testing.T) scrape {
	t.Helper()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	b.Produce(&kgo.Record{Key: []byte("ada"), Value: []byte("{}")})
	service := spawn(t, b.Environ("LOG_FORMAT=json"), "run").awaitTask()
	address := captures(`"http":"([^"]+)"`, service.log.String())[0]
	var text string
	testbed.Eventually(t, "the record shows in the metrics", func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
		testbed.Must(t, err)
		response, err := http.DefaultClient.Do(request)
		testbed.Must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		testbed.Must(t, err)
		complete := strings.Contains(text, "watermark_timestamp_seconds{") // a scrape is not atomic, so the next one counts
		text = string(body)
		return complete
	})
	s := scrape{families: captures(`# TYPE (`+metricPrefix+`\w+)`, text), series: map[string]map[string][]string{"up": {}}}
	for _, sample := range regexp.MustCompile(`(?m)^(\w+)(.*)`).FindAllStringSubmatch(text, -1) {
		if s.series[sample[1]] == nil {
			s.series[sample[1]] = map[string][]string{}
		}
		for _, label := range matcher.FindAllStringSubmatch(sample[2], -1) {
			s.series[sample[1]][label[1]] = append(s.series[sample[1]][label[1]], label[3])
		}
	}
	return s
}

var (
	matcher  = regexp.MustCompile(`(\w+)(=~|!~|!=|=)"([^"]*)"`)
	grouping = regexp.MustCompile(`\b(?:by|without|on|ignoring|group_left|group_right) ?\(([^)]*)\)`)
	ranges   = regexp.MustCompile(`\[[^\]]*\]`)
	selector = regexp.MustCompile(`\b([a-zA-Z_]\w*)(\(|\{[^}]*\})?`)

	keywords     = []string{"and", "or", "unless", "offset", "sum", "min", "max", "count"}
	targetLabels = []string{"job", "namespace", "instance"} // Prometheus adds them
)

// faults lists what a PromQL expression names that the service does not export. shown are labels that its result should have.
func (s scrape) faults(expression string, shown ...string) (faults []string) {
	known := slices.Clone(targetLabels)
	for _, m := range selector.FindAllStringSubmatch(ranges.ReplaceAllString(grouping.ReplaceAllString(expression, ""), ""), -1) {
		name := m[1]
		if m[2] == "(" || slices.Contains(keywords, name) {
			continue
		}
		labels, exists := s.series[name]
		if !exists {
			faults = append(faults, "the metric "+name)
		}
		for label := range labels {
			known = append(known, label)
		}
		for _, match := range matcher.FindAllStringSubmatch(m[2], -1) {
			label := match[1]
			pattern := match[3]
			fixed := label == "outcome" || label == "reason" // all their values are there from the start
			if labels[label] == nil && !slices.Contains(targetLabels, label) {
				faults = append(faults, "the label "+label+" of "+name)
			} else if fixed {
				for value := range strings.SplitSeq(pattern, "|") {
					if !slices.ContainsFunc(labels[label], regexp.MustCompile("^"+value+"$").MatchString) {
						faults = append(faults, "the "+label+" "+value)
					}
				}
			}
		}
	}
	grouped := captures(`(\w+)`, strings.Join(captures(grouping.String(), expression), " "))
	for _, label := range grouped {
		if !slices.Contains(known, label) {
			faults = append(faults, "the label "+label)
		}
	}
	for _, label := range shown {
		if !slices.Contains(grouped, label) {
			faults = append(faults, "the label "+label+" of the result")
		}
	}
	return faults
}

func (s scrape) check(t *testing.T, where, expression string, shown ...string) {
	t.Helper()
	for _, fault := range s.faults(expression, shown...) {
		t.Errorf("%s names %s, which does not exist, in: %s", where, fault, expression)
	}
}

// alerts returns the text of each rule, from its name on.
func alerts(t *testing.T) []string {
	t.Helper()
	rules := strings.Split(page(t, "helm/files/alerts.yaml"), "- alert: ")[1:]
	if len(rules) == 0 {
		t.Fatal("found no alerts")
	}
	return rules
}

func TestOnlyMetricsThatExistAreNamed(t *testing.T) {
	s := scrapeService(t)
	t.Run("mistakes are found", func(t *testing.T) {
		testbed.SameLines(t, s.faults(`sum by (pod) (rate(sessionizer_records_total{outcome=~"bad|lost", topic="a"}[5m])) / sessionizer_lag offset 1m`, "job"), []string{
			"the outcome lost", "the label topic of sessionizer_records_total", "the metric sessionizer_lag", "the label pod", "the label job of the result",
		})
	})
	t.Run("alerts", func(t *testing.T) {
		for _, rule := range alerts(t) {
			s.check(t, strings.Fields(rule)[0], captures(`expr: \|\n((?: {10}.*\n)+)`, rule)[0], captures(`\$labels\.(\w+)`, rule)...)
		}
	})
	t.Run("dashboard", func(t *testing.T) { s.checkDashboard(t) })
	t.Run("manual", func(t *testing.T) { s.checkManual(t) })
}

func (s scrape) checkDashboard(t *testing.T) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Type, Title, Description string
			Targets                  []struct{ Expr, LegendFormat string }
		}
	}
	testbed.Must(t, json.Unmarshal([]byte(page(t, "helm/files/dashboard.json")), &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Fatal("found no panels")
	}
	variables := []string{"__rate_interval"}
	for _, v := range dashboard.Templating.List {
		variables = append(variables, v.Name)
		if v.Type == "query" {
			series := captures(`^label_values\((.*), `+v.Name+`\)$`, v.Query)[0]
			s.check(t, "a variable", "count by ("+v.Name+") ("+series+")")
		}
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && (len(panel.Targets) == 0 || panel.Description == "") {
			t.Errorf("the panel %q lacks a query or a description", panel.Title)
		}
		for _, target := range panel.Targets {
			s.check(t, panel.Title, target.Expr, captures(`{{(\w+)}}`, target.LegendFormat)...)
			for _, name := range captures(`\$(\w+)`, target.Expr) {
				if !slices.Contains(variables, name) {
					t.Errorf("the panel %q names the variable %s, which does not exist", panel.Title, name)
				}
			}
		}
	}
}

func (s scrape) checkManual(t *testing.T) {
	var listed []string
	for _, table := range captures("\\| `"+metricPrefix+"...` .*\n((?:\\|.*\n)+)", page(t, "docs/operating.md")) {
		for _, name := range captures("`(\\w+)", strings.Join(captures(`(?m)^\|([^|]*)`, table), "")) {
			listed = append(listed, metricPrefix+name)
		}
	}
	testbed.SameLines(t, slices.Sorted(slices.Values(listed)), s.families)

	for _, path := range manual(t) {
		if path == "docs/wasm.md" { // what a module exports has the prefix too
			continue
		}
		text := page(t, path)
		for _, expression := range captures("(?s)```promql\n(.*?)```", text) {
			s.check(t, path, expression)
		}
		// A name has the prefix, or else an end or a start that only metrics have.
		names := captures("`"+metricPrefix+`(\w+(?:\{\w+\})?)`, text)
		if path == "docs/operating.md" || path == "docs/time.md" {
			names = append(names, captures("`((?:partition_\\w+|\\w+_(?:total|seconds|records|windows|events|info))(?:\\{\\w+\\})?)`", text)...)
		}
		for _, name := range names {
			name, label, labelled := strings.Cut(metricPrefix+strings.TrimSuffix(name, "}"), "{")
			if s.series[name] == nil && !slices.Contains(s.families, name) || labelled && s.series[name][label] == nil {
				t.Errorf("%s names %s{%s}, which does not exist", path, name, label)
			}
		}
	}
}

func TestEachAlertHasItsRunbookEntryAndACaseInWhichItFires(t *testing.T) {
	runbook := page(t, "docs/troubleshooting.md")
	cases := page(t, "test/deploy/alerts_test.yaml")
	var names []string
	for _, rule := range alerts(t) {
		name := strings.Fields(rule)[0]
		names = append(names, name)
		testbed.Mentions(t, rule, "summary: ", "description: ",
			"runbook_url: https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md#"+strings.ToLower(name)+"\n")
		if severity := captures(`severity: (\w+)`, rule)[0]; !strings.Contains(strings.ToLower(runbook), strings.ToLower(name)+"\n\n"+severity+". ") {
			t.Errorf("the runbook has no entry that gives %s as %s", name, severity)
		}
		if !strings.Contains(cases, `alertname="`+name+`"`) {
			t.Errorf("%s fires in none of promtool's cases", name)
		}
	}
	testbed.SameLines(t, captures(`(?m)^### (.*)`, runbook), names)
}

func TestTheMessagesThatTroubleshootingQuotesAreTheProducts(t *testing.T) {
	var source strings.Builder
	internal := os.DirFS("../../internal")
	testbed.Must(t, fs.WalkDir(internal, ".", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			source.WriteString(page(t, "internal/"+path))
		}
		return err
	}))
	texts := strings.Join(captures(`("(?:[^"\\\n]|\\.)*")`, source.String()), "\n")
	var quoted []string
	for _, table := range captures(`\| the message says .*\n((?:\|.*\n)+)`, page(t, "docs/troubleshooting.md")) {
		quoted = append(quoted, captures("`([^`]+)`", strings.Join(captures(`(?m)^\|([^|]*)`, table), ""))...)
	}
	if len(quoted) == 0 {
		t.Fatal("found no messages")
	}
	for _, message := range quoted {
		if !strings.Contains(texts, message) {
			t.Errorf("no message says %q", message)
		}
	}
}
