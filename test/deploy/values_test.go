package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const withKEDA = "keda: {enabled: true}\n"

// refusals has values that the chart must refuse, each with some words of the error.
var refusals = []struct{ values, want string }{
	// The schema refuses these values.
	{"replicaCount: 3", "replicaCount"},
	{"replicas: 0", "replicas"},
	{"image: {repository: 'a.example/b:v1'}", "repository"},
	{"image: {tag: 1.10}", "tag"},
	{"settings: {ALOWED_LATENESS: 1h}", "ALOWED_LATENESS"},
	{"settings: {SESSIONIZER_GAP: 1h}", "SESSIONIZER_GAP"},
	{"settings: {GAP: 30}", "GAP"},
	{"settings: {GAP: '30'}", "GAP"},
	{"settings: {GAP: PT30M}", "GAP"},
	{"prometheusRule: {runbookUrl: wiki}", "runbookUrl"},
	{"settings: {GROUP: 007}", "GROUP"},
	{"settings: {GROUP: a b}", "GROUP"},
	{"settings: {MEMORY_LIMIT: true}", "MEMORY_LIMIT"},
	{"settings: {KAFKA_FETCH_MAX_BYTES: 1.5}", "KAFKA_FETCH_MAX_BYTES"},
	{"settings: {KAFKA_SASL_MECHANISM: gssapi}", "KAFKA_SASL_MECHANISM"},
	{"settings: {KAFKA_CA_FILE: {secret: a}}", "KAFKA_CA_FILE"},
	{"settings: {KAFKA_CA_FILE: {name: a, key: b}}", "KAFKA_CA_FILE"},
	{"settings: {KAFKA_CA_FILE: {secret: a, configMap: a, key: b}}", "KAFKA_CA_FILE"},
	{"files: {../a.avsc: a}", "../a.avsc"},
	{"binaryFiles: {a.wasm: 'not base64!'}", "a.wasm"},
	{"tables: {a/b.csv: a}", "a/b.csv"},
	{"tables: {a.csv: {configMap: a}}", "a.csv"},
	{"dataVolume: {claimName: a}", "claimName"},
	{"podLabels: {cost: 12}", "cost"},
	{"readinessProbe: {httpGet: {path: /}}", "httpGet"},
	{"terminationGracePeriodSeconds: 10", "terminationGracePeriodSeconds"},
	{"podDisruptionBudget: {maxUnavailable: 0}", "maxUnavailable"},
	{"podDisruptionBudget: {maxUnavailable: 0%}", "maxUnavailable"},
	{"keda: {minReplicas: 0}", "minReplicas"},
	{"keda: {authenticationRef: {kind: ClusterTriggerAuthentication}}", "authenticationRef"},

	// The templates refuse these values.
	{"image: {tag: ''}", "image.repository is required, with image.tag"},
	{"settings: {GROUP: null}", "settings.GROUP is required"},
	{"settings: {INPUT_TOPICS: []}", "settings.INPUT_TOPICS is required"},
	{"settings: {MEMORY_LIMIT: 1.1 GB}", "above resources.limits.memory, which is 1Gi"},
	{"{settings: {MEMORY_LIMIT: 2GiB}, resources: {limits: {memory: 2e9}}}", "above resources.limits.memory"},
	{"settings: {KAFKA_SASL_MECHANISM: SCRAM-SHA-512}", "needs settings.KAFKA_USER"},
	{"settings: {QUERY: SELECT 1}", "Use the value query"},
	{"settings: {INSTANCE_ID: a}", "Use the value clusterName"},
	{"{query: SELECT 1, settings: {GAP: 1m}}", "query and settings.GAP are both set"},
	{"settings: {REDIS_URL_FILE: /url}", "REDIS_URL and settings.REDIS_URL_FILE are both set"},
	{"settings: {KAFKA_SASL_MECHANISM: plain, KAFKA_USER: a}", "needs settings.KAFKA_PASSWORD"},
	{"settings: {SCHEMA_REGISTRY_OAUTH_CLIENT_ID: a}", "needs settings.SCHEMA_REGISTRY_OAUTH_TOKEN_URL"},
	{"settings: {SCHEMA_FILE: a.avsc}", `"a.avsc", which is in neither files`},
	{"{files: {a: a}, binaryFiles: {a: AAAA}}", "a is in both"},
	{"files: {a: " + strings.Repeat("a", 1<<20+1) + "}", "over the 1 MiB"},
	{"tables: {a.csv: " + strings.Repeat("a", 1<<20+1) + "}", "tables are over the 1 MiB"},
	{"extraEnv: [{name: SESSIONIZER_GROUP, value: a}]", "extraEnv sets SESSIONIZER_GROUP"},
	{"prometheusRule: {enabled: true}", "needs serviceMonitor.enabled"},
	{"prometheusRule: {disabledAlerts: [Sessionizer]}", "names Sessionizer, which is not in"},
	{"keda: {enabled: true, minReplicas: 7}", "above keda.maxReplicas"},
	{withKEDA + "settings: {BROKERS: null}\nextraEnvFrom: [{secretRef: {name: a}}]", "settings.BROKERS is required"},
	{withKEDA + "settings: {BROKERS: 'kafka:9092'}", "the broker kafka:9092 has no address"},
	{withKEDA + "settings: {KAFKA_CA_FILE: /ca.pem}", "KEDA cannot read the pods' files"},
	{withKEDA + "settings: {KAFKA_SERVER_NAME: a}", "KEDA has nothing like settings.KAFKA_SERVER_NAME"},
	{withKEDA + "settings: {KAFKA_SASL_MECHANISM: aws-msk-iam}", "awsRegion is required"},
}

func TestWrongValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for _, refusal := range refusals {
		_, err := helm(t, []string{least(t), refusal.values}, "template", "helm")
		if err == nil {
			t.Errorf("%.80s is taken", refusal.values)
			continue
		}
		mentions(t, err.Error(), refusal.want)
	}
}

func TestValuesAsPeopleWriteThemAreTaken(t *testing.T) {
	t.Parallel()
	for _, values := range []string{
		"settings: {GAP: 1h 30m, WATERMARK_DELAY: 1.5 Seconds, IDLE_TIMEOUT: '0', " +
			"EARLY_INTERVAL: 'off', KAFKA_SASL_MECHANISM: AWS_MSK_IAM}",
		"settings: {MEMORY_LIMIT: 1024MiB}",
		"{settings: {MEMORY_LIMIT: 8GiB}, resources: {limits: null}}",
		"{settings: {BROKERS: null, REDIS_URL: null}, extraEnvFrom: [{secretRef: {name: servers}}]}",
	} {
		if _, err := helm(t, []string{least(t), values}, "template", "helm"); err != nil {
			t.Errorf("%s: %v", values, err)
		}
	}
}

func TestWithNoValuesAllThatIsMissingIsListed(t *testing.T) {
	t.Parallel()
	_, err := helm(t, nil, "template", "helm")
	mentions(t, fmt.Sprint(err), "image.repository", "settings.BROKERS", "settings.GROUP",
		"settings.INPUT_TOPICS", "settings.OUTPUT_TOPIC", "settings.REDIS_URL")
}

func TestTheSchemaHasExactlyTheProductsSettings(t *testing.T) {
	t.Parallel()
	var schema struct {
		Properties struct {
			Settings struct{ Properties map[string]json.RawMessage }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, "helm/values.schema.json")), &schema))
	listed := schema.Properties.Settings.Properties

	help := start(t, "help", nil, image(t).command("help")...).succeeds()
	for _, match := range regexp.MustCompile(`(?m)^  SESSIONIZER_(\w+) +default`).FindAllStringSubmatch(help, -1) {
		if listed[match[1]] == nil {
			t.Errorf("helm/values.schema.json lacks the setting %s", match[1])
		}
		delete(listed, match[1])
	}
	equal(t, "settings that only the schema has", slices.Sorted(maps.Keys(listed)), nil)
}

func TestSettingsArriveAsTheyWereWritten(t *testing.T) {
	t.Parallel()
	got := replicaVariables(render(t, `settings:
  KAFKA_FETCH_MAX_BYTES: 10000000
  IDLE_TIMEOUT: 0
  STATE_BACKUP: false
  MEMORY_LIMIT: off
  START: 2026-03-01T00:00:00Z
  INPUT_TOPICS: [clicks, taps]
  KAFKA_USER: $ConnectionString
  KAFKA_PASSWORD: "$(POD_NAME) $$ $$(a) {{ .Release.Name }} <no value> \"'\\\n#"
  GAP: ""
  KEY: null
`), 0)
	want := variables{
		"KAFKA_FETCH_MAX_BYTES": "10000000",
		"IDLE_TIMEOUT":          "0",
		"STATE_BACKUP":          "false",
		"MEMORY_LIMIT":          "off",
		"START":                 "2026-03-01T00:00:00Z",
		"INPUT_TOPICS":          "clicks,taps",
		"KAFKA_USER":            "$ConnectionString",
		"KAFKA_PASSWORD":        "$(POD_NAME) $$ $$(a) {{ .Release.Name }} <no value> \"'\\\n#",
		"GAP":                   "",
		"KEY":                   "",
	}
	for name, value := range want {
		equal(t, name, got["SESSIONIZER_"+name], value)
	}
}

func TestQueriesAndFilesArriveAsTheyWereWritten(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"true",
		"1e6",
		"  SELECT 'it''s', \"a b\" -- é: #\n---\n\t{{ fail 1 }} $(POD_NAME) $$ \\n\n\n",
		"a\r\nb\r\n",
		"SELECT '<no value>'\n",
	} {
		quoted, err := json.Marshal(text)
		must(t, err)
		r := render(t, fmt.Sprintf("{query: %[1]s, files: {a/b: %[1]s, a_-b: other}, binaryFiles: {c: AP8=}}", quoted))
		pod := r.set.Spec.Template.Spec
		equal(t, "the files", cluster{}.files(t, r, pod), map[string]string{
			replicaVariables(r, 0)["SESSIONIZER_QUERY_FILE"]: text,
			"/etc/sessionizer/files/a/b":                     text,
			"/etc/sessionizer/files/a_-b":                    "other",
			"/etc/sessionizer/files/c":                       "\x00\xff",
		})
		equal(t, "the command's query", cluster{}.variables(r.command.Name, r.command.Spec)["SESSIONIZER_QUERY"], text)
	}
}

func TestTheDocsNameEveryValueAndTheirExamplesRender(t *testing.T) {
	t.Parallel()
	page := read(t, "docs/deploying.md")
	var values map[string]json.RawMessage
	must(t, yaml.Unmarshal([]byte(read(t, "helm/values.yaml")), &values))
	for name := range values {
		if !regexp.MustCompile("`" + name + "[`.]").MatchString(page) {
			t.Errorf("the value %s is not documented", name)
		}
	}

	// The first example is whole, and each later example goes on top of it.
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	for _, example := range examples {
		renderAs(t, "visits", "shop", examples[0][1], example[1])
	}

	first := renderAs(t, "visits", "shop", examples[0][1])
	env := variables{"SESSIONIZER_QUERY": cluster{}.variables("", first.command.Spec)["SESSIONIZER_QUERY"]}
	mentions(t, start(t, "check", env, image(t).command("check")...).succeeds(), "user_id")
}
