//go:build unix

package main

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const runbookURL = "https://github.com/sessionizer/sessionizer/blob/main/docs/troubleshooting.md"

func TestOnlyMetricsThatExistAreNamed(t *testing.T) {
	s := scrapeService(t)
	t.Run("mistakes are found", s.checkMistakesAreFound)
	t.Run("alerts", s.checkAlerts)
	t.Run("dashboard", s.checkDashboard)
	t.Run("reference", s.checkReference)
	t.Run("manual", s.checkManual)
}

func (s scrape) checkMistakesAreFound(t *testing.T) {
	const expression = `sum by (pod) (rate(sessionizer_records_total{outcome=~"bad|lost", topic="a"}[5m]))
		/ sessionizer_lag offset 1m`
	testbed.SameLines(t, s.unknownNames(expression, "job"), []string{
		"the outcome lost",
		"the label topic of sessionizer_records_total",
		"the metric sessionizer_lag",
		"the label pod",
		"the label job of the result",
	})
}

func (s scrape) checkAlerts(t *testing.T) {
	for _, rule := range alertRules(t) {
		expression := firstCapture(t, `expr: \|\n((?: {10}.*\n)+)`, rule.text)
		s.check(t, rule.name, expression, captures(`\$labels\.(\w+)`, rule.text)...)
	}
}

// grafanaDashboard holds the parts of a dashboard's JSON that name metrics and variables.
type grafanaDashboard struct {
	Templating struct {
		List []struct{ Name, Type, Query string }
	}
	Panels []struct {
		Type, Title, Description string
		Targets                  []struct{ Expr, LegendFormat string }
	}
}

func (s scrape) checkDashboard(t *testing.T) {
	var dashboard grafanaDashboard
	testbed.Must(t, json.Unmarshal([]byte(page(t, "helm/files/dashboard.json")), &dashboard))
	if len(dashboard.Panels) == 0 {
		t.Fatal("found no panels")
	}

	variables := []string{"__rate_interval"}
	for _, variable := range dashboard.Templating.List {
		variables = append(variables, variable.Name)
		if variable.Type == "query" {
			series := firstCapture(t, `^label_values\((.*), `+variable.Name+`\)$`, variable.Query)
			s.check(t, "a variable", "count by ("+variable.Name+") ("+series+")")
		}
	}

	for _, panel := range dashboard.Panels {
		complete := len(panel.Targets) > 0 && panel.Description != ""
		if panel.Type != "row" && !complete {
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

// checkReference checks that the manual's tables of metrics list exactly the metrics that the service exports.
func (s scrape) checkReference(t *testing.T) {
	var listed []string
	cells := firstColumn(page(t, "docs/operating.md"), "`"+metricPrefix+"...`")
	for _, name := range captures("`(\\w+)", cells) {
		listed = append(listed, metricPrefix+name)
	}
	slices.Sort(listed)
	testbed.SameLines(t, listed, s.families)
}

// checkManual checks the metrics that the manual names in passing.
func (s scrape) checkManual(t *testing.T) {
	const label = `(?:\{\w+\})?`

	for _, path := range manual(t) {
		// The exports of a WebAssembly module have the metrics' prefix too.
		if path == "docs/wasm.md" {
			continue
		}
		text := page(t, path)
		for _, expression := range captures("(?s)```promql\n(.*?)```", text) {
			s.check(t, path, expression)
		}
		s.checkNames(t, path, captures("`"+metricPrefix+`(\w+`+label+`)`, text))
	}

	// These sections leave the prefix out, so a metric is known by a start or an end that only metrics have there.
	const unprefixed = "`((?:partition_\\w+|\\w+_(?:total|seconds|records|windows|events|info))" + label + ")`"
	for path, heading := range map[string]string{
		"docs/operating.md":       "## Monitoring",
		"docs/troubleshooting.md": "## Why is nothing coming out?",
	} {
		s.checkNames(t, path, captures(unprefixed, section(t, page(t, path), heading)))
	}
}

// checkNames checks metrics that are written with no prefix, as "name" or "name{label}".
func (s scrape) checkNames(t *testing.T, path string, names []string) {
	t.Helper()
	for _, written := range names {
		name, label, hasLabel := strings.Cut(strings.TrimSuffix(written, "}"), "{")
		metric := metricPrefix + name

		// A histogram is a family, but its series have other names.
		exported := s.series[metric] != nil || slices.Contains(s.families, metric)
		lacksLabel := hasLabel && s.series[metric][label] == nil
		if !exported || lacksLabel {
			t.Errorf("%s names the metric %s, which does not exist", path, written)
		}
	}
}

func TestEachAlertHasItsRunbookEntryAndACaseInWhichItFires(t *testing.T) {
	runbook := section(t, page(t, "docs/troubleshooting.md"), "## Runbook")
	promtoolCases := page(t, "test/deploy/alerts_test.yaml")

	var names []string
	for _, rule := range alertRules(t) {
		names = append(names, rule.name)
		link := "runbook_url: " + runbookURL + "#" + strings.ToLower(rule.name) + "\n"
		testbed.Mentions(t, rule.text, "summary: ", "description: ", link)

		severity := firstCapture(t, `severity: (\w+)`, rule.text)
		entry := section(t, runbook, "### "+rule.name)
		if !strings.HasPrefix(strings.ToLower(entry), "\n"+severity+". ") {
			t.Errorf("the runbook's entry does not give %s as %s", rule.name, severity)
		}

		if !strings.Contains(promtoolCases, `alertname="`+rule.name+`"`) {
			t.Errorf("%s fires in none of promtool's cases", rule.name)
		}
	}

	testbed.SameLines(t, captures(`(?m)^### (.*)`, runbook), names)
}

func TestTheMessagesThatTroubleshootingQuotesAreTheProducts(t *testing.T) {
	var literals []string
	for _, path := range filesUnder(t, "internal") {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			literals = append(literals, captures(`("(?:[^"\\\n]|\\.)*")`, joinSplitStrings(page(t, path)))...)
		}
	}
	messages := strings.Join(literals, "\n")

	quoted := captures("`([^`]+)`", firstColumn(page(t, "docs/troubleshooting.md"), "the message says"))
	if len(quoted) == 0 {
		t.Fatal("found no messages")
	}
	for _, phrase := range quoted {
		if !strings.Contains(messages, phrase) {
			t.Errorf("no message says %q", phrase)
		}
	}
}

// joinSplitStrings makes one string literal of the literals that Go source joins with + across lines.
func joinSplitStrings(source string) string {
	return regexp.MustCompile(`" ?\+\n\s*"`).ReplaceAllString(source, "")
}

// alertRule is one rule of the alerts' file.
type alertRule struct {
	name string
	text string // the rule's YAML, from its name on
}

func alertRules(t *testing.T) []alertRule {
	t.Helper()
	var rules []alertRule
	for _, text := range strings.Split(page(t, "helm/files/alerts.yaml"), "- alert: ")[1:] {
		rules = append(rules, alertRule{
			name: strings.Fields(text)[0],
			text: text,
		})
	}
	if len(rules) == 0 {
		t.Fatal("found no alerts")
	}
	return rules
}

// firstColumn returns the first cell of every row, in each Markdown table whose first column has the given header.
func firstColumn(text, header string) string {
	var cells []string
	for _, rows := range captures(`\| `+regexp.QuoteMeta(header)+` .*\n((?:\|.*\n)+)`, text) {
		cells = append(cells, captures(`(?m)^\|([^|]*)`, rows)...)
	}
	return strings.Join(cells, "")
}
