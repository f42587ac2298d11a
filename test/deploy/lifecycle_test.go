package deploy

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	// awkward is text that Kubernetes, Helm or YAML would change unless the chart quotes it.
	awkward = `$(POD_NAME) $$ {{ .Release.Name }} "#`

	installed = `
settings:
  GROUP: %[1]s
  INPUT_TOPICS: [%[1]s-clicks]
  OUTPUT_TOPIC: %[1]s-sessions
  BROKERS: {configMap: kafka, key: brokers}
  KAFKA_CA_FILE: {configMap: kafka, key: ca.crt}
  KAFKA_FETCH_MAX_BYTES: 4000000
  REDIS_URL: ""
  REDIS_URL_FILE: {secret: redis, key: url}
  WATERMARK_DELAY: 0
  MEMORY_LIMIT: off
serviceMonitor: {enabled: true}
`
	queryValue = `
query: |
  SELECT user_id, count(*) AS events, %s
  FROM clicks
  GROUP BY user_id, SESSION(ts, '200ms')
`
)

func stopAll(replicas []*process) {
	for _, replica := range replicas {
		replica.terminate()
	}
	for _, replica := range replicas {
		replica.succeeds()
	}
}

// installation is a release on the real broker, by TLS, and on the real Redis.
type installation struct {
	t        *testing.T
	cluster  cluster
	group    string
	client   variables // the variables of a command that runs outside the cluster
	replicas []*process
}

// This test takes the steps of docs/deploying.md.
func TestAReleaseIsInstalledUpdatedReplacedAndReset(t *testing.T) {
	t.Parallel()
	authority, err := os.ReadFile(filepath.Join(server(t, "TEST_KAFKA_CERTIFICATES"), "ca.pem"))
	must(t, err)
	in := &installation{
		t: t,
		cluster: cluster{
			"configMap kafka/brokers": server(t, "TEST_KAFKA_TLS"),
			"configMap kafka/ca.crt":  string(authority),
			"secret redis/url":        server(t, "TEST_REDIS") + "\n",
		},
		group:  "chart-" + rand.Text(),
		client: variables{"SESSIONIZER_BROKERS": server(t, "TEST_KAFKA")},
	}
	start(t, "generate", in.client, image(t).command("generate", "--topic", in.group+"-clicks", "--rate", "50")...)

	in.install()
	in.changeColumn()
	in.addAggregate()
	in.reset()
}

// render returns the release with some more columns in its query, and some more values.
func (in *installation) render(columns, values string) *release {
	return render(in.t, fmt.Sprintf(installed, in.group), fmt.Sprintf(queryValue, columns), values)
}

// awaitResult returns the first result that meets a condition in SQL.
func (in *installation) awaitResult(condition string) string {
	in.t.Helper()
	env := in.client.with(variables{
		"SESSIONIZER_INPUT_TOPICS": in.group + "-sessions",
		"SESSIONIZER_QUERY":        "SELECT * FROM sessions WHERE " + condition,
	})
	return start(in.t, "a reader", env, image(in.t).command("preview", "--limit", "1")...).succeeds()
}

func (in *installation) install() {
	t := in.t
	r := in.render("'"+awkward+"' AS note", "")
	in.replicas = in.cluster.startReplicas(t, r)
	awaitProbes(t, r, in.replicas)
	mentions(t, in.awaitResult("events > 0"), fmt.Sprintf(`"note":%q`, awkward))

	env := in.replicas[0].env
	metrics, _ := get(t, env["SESSIONIZER_HTTP_ADDR"], r.monitor.Spec.Endpoints[0].Path)
	mentions(t, metrics, "sessionizer_records_total", imageVersion)
	start(t, "healthcheck", env, image(t).program(image(t).healthcheck...)...).succeeds()
	in.cluster.runCommand(t, r)
}

// changeColumn rolls out another column, one replica at a time, from the last replica to the first.
func (in *installation) changeColumn() {
	r := in.render("'rolled' AS note", "")
	for i, old := range slices.Backward(in.replicas) {
		old.terminate().succeeds()
		in.replicas[i] = in.cluster.start(in.t, r, old.name, r.set.Spec.Template.Spec)
		awaitProbes(in.t, r, in.replicas)
	}
	in.awaitResult("note = 'rolled'")
}

const addedAggregate = "sum(cents) AS cents"

// addAggregate needs a new generation. Helm creates the new pods before it deletes the old ones.
func (in *installation) addAggregate() {
	t := in.t
	r := in.render(addedAggregate, "")
	check := in.cluster.start(t, r, r.command.Name, r.command.Spec)
	if check.wait() != 1 || !strings.Contains(check.output(), "aggregates") {
		t.Errorf("the check does not foresee the refusal:\n%s", check.output())
	}

	r = in.render(addedAggregate, "{generation: 2, settings: {ACCEPT: aggregates}}")
	former := in.replicas
	in.replicas = in.cluster.startReplicas(t, r)
	first := in.replicas[0]
	first.until("meets the others", func() bool {
		return strings.Contains(first.output(), "members of another pipeline")
	})
	stopAll(former)
	awaitProbes(t, r, in.replicas)
	in.awaitResult("cents IS NOT NULL")

	state := in.cluster.runCommand(t, in.render(addedAggregate, "command: {args: [state]}"))
	mentions(t, state, in.group+"-shuffle/0", "visits-sessionizer-g2-")
}

func (in *installation) reset() {
	stopAll(in.replicas)
	r := in.render(addedAggregate, "{stopped: true, command: {args: [reset, --yes]}}")
	mentions(in.t, in.cluster.runCommand(in.t, r), in.group+"-journal")
}
