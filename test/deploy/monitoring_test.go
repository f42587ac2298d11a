package deploy

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	monitoring "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"go.yaml.in/yaml/v2" // Unlike Kubernetes' parser, it keeps promtool's 0x60 as text
	"k8s.io/apimachinery/pkg/labels"
)

const monitored = "{serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}}"

func TestTheAlertsPassTheirTests(t *testing.T) {
	t.Parallel()
	run(t, root, nil, "promtool", "check", "rules", "helm/files/alerts.yaml")
	run(t, root, nil, "promtool", "test", "rules", "test/deploy/alerts_test.yaml")
}

// alertCase is a case of alerts_test.yaml, which asks which alerts have fired.
type alertCase struct {
	Interval  string
	Input     []series   `yaml:"input_series"`
	Questions []question `yaml:"promql_expr_test"`
}

type series struct{ Series, Values string }

type question struct {
	Expr    string
	Time    string   `yaml:"eval_time"`
	Samples []sample `yaml:"exp_samples"`
}

type sample struct {
	Labels string
	Value  float64
}

// firingCase returns a case of one pipeline in which an alert fires.
func firingCase(t *testing.T, cases []alertCase, alert string) alertCase {
	for _, c := range cases {
		text := fmt.Sprint(c)
		hasOnePipeline := !strings.Contains(text, "namespace")
		if hasOnePipeline && len(c.Questions) == 1 && strings.Contains(text, `"`+alert+`"`) {
			return c
		}
	}
	t.Fatalf("no case of alerts_test.yaml shows that %s fires", alert)
	return alertCase{}
}

// inputOf returns the case's input once for each pipeline, given by its labels.
func (c alertCase) inputOf(pipelines ...string) (input []series) {
	for _, pipeline := range pipelines {
		for _, s := range c.Input {
			s.Series = strings.Replace(s.Series, `job="sessionizer"`, pipeline, 1)
			input = append(input, s)
		}
	}
	return input
}

func alerts(spec monitoring.PrometheusRuleSpec) map[string]monitoring.Rule {
	byName := map[string]monitoring.Rule{}
	for _, group := range spec.Groups {
		for _, rule := range group.Rules {
			byName[rule.Alert] = rule
		}
	}
	return byName
}

func TestAReleaseAlertsForItselfAndNoOther(t *testing.T) {
	t.Parallel()
	r := render(t, monitored, "fullnameOverride: visits")
	var file struct{ Tests []alertCase }
	must(t, yaml.Unmarshal([]byte(read(t, "test/deploy/alerts_test.yaml")), &file))

	var cases []alertCase
	for name := range alerts(r.rule.Spec) {
		firing := firingCase(t, file.Tests, name)
		own := firing
		own.Input = firing.inputOf(`job="` + r.service.Name + `", namespace="shop"`)

		others := firing
		others.Input = firing.inputOf(`job="visits", namespace="staging"`, `job="carts-sessionizer", namespace="shop"`)
		others.Questions = []question{{Expr: firing.Questions[0].Expr, Time: firing.Questions[0].Time}} // No alert fires.
		cases = append(cases, own, others)
	}

	tests, err := yaml.Marshal(cases)
	must(t, err)
	dir := t.TempDir()
	write(t, filepath.Join(dir, "rules.yaml"), toYAML(t, r.rule.Spec))
	write(t, filepath.Join(dir, "test.yaml"), "rule_files: [rules.yaml]\ntests:\n"+string(tests))
	run(t, dir, nil, "promtool", "test", "rules", "test.yaml")
}

func TestTheChartHasTheSharedAlertsAndDashboard(t *testing.T) {
	t.Parallel()
	r := render(t, most(t))
	shared := decode(t, read(t, "helm/files/alerts.yaml"), new(*monitoring.PrometheusRuleSpec))
	want := alerts(*shared)
	got := alerts(r.rule.Spec)
	delete(want, "SessionizerRebalancing")
	for name, rule := range want {
		rule.Expr = got[name].Expr
		rule.Labels["team"] = "data"
		rule.Annotations["runbook_url"] = "https://wiki.example/runbook#" + strings.ToLower(name)
		want[name] = rule
	}
	equal(t, "the alerts", got, want)

	dashboard := r.configMaps["visits-sessionizer-dashboard"]
	files := map[string]string{"sessionizer.json": read(t, "helm/files/dashboard.json")}
	equal(t, "the dashboard", dashboard.Data, files)
	equal(t, "the dashboard's namespace", dashboard.Namespace, "monitoring")
	equal(t, "the label by which Grafana finds it", dashboard.Labels["grafana_dashboard"], "1")
}

func TestTheServiceMonitorFindsOnlyItsService(t *testing.T) {
	t.Parallel()
	r := render(t, monitored)
	other := renderAs(t, "carts", "shop", least(t))
	selector := labels.SelectorFromSet(r.monitor.Spec.Selector.MatchLabels)
	equal(t, "whether it selects its own Service", selector.Matches(labels.Set(r.service.Labels)), true)
	equal(t, "whether it selects another Service", selector.Matches(labels.Set(other.service.Labels)), false)
	equal(t, "the port", r.monitor.Spec.Endpoints[0].Port, r.service.Spec.Ports[0].Name)
}
