package deploy

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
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

// It takes the steps of docs/deploying.md, on the real broker by TLS and the real Redis.
func TestAReleaseIsInstalledUpdatedReplacedAndReset(t *testing.T) {
	t.Parallel()
	authority, err := os.ReadFile(filepath.Join(server(t, "TEST_KAFKA_CERTIFICATES"), "ca.pem"))
	must(t, err)
	c := cluster{
		"configMap kafka/brokers": server(t, "TEST_KAFKA_TLS"), "configMap kafka/ca.crt": string(authority),
		"secret redis/url": server(t, "TEST_REDIS") + "\n",
	}
	group, client := "chart-"+rand.Text(), variables{"SESSIONIZER_BROKERS": server(t, "TEST_KAFKA")}
	release := func(columns, more string) *release {
		return render(t, fmt.Sprintf(installed, group), fmt.Sprintf(queryValue, columns), more)
	}
	awaitResult := func(condition string) string {
		t.Helper()
		reading := client.with(variables{"SESSIONIZER_INPUT_TOPICS": group + "-sessions", "SESSIONIZER_QUERY": "SELECT * FROM sessions WHERE " + condition})
		return start(t, "a reader", reading, image(t).command("preview", "--limit", "1")...).succeeds()
	}
	start(t, "generate", client, image(t).command("generate", "--topic", group+"-clicks", "--rate", "50")...)

	r := release("'"+awkward+"' AS note", "")
	replicas := c.startReplicas(t, r)
	awaitProbes(t, r, replicas)
	mentions(t, awaitResult("events > 0"), fmt.Sprintf(`"note":%q`, awkward))
	metrics, _ := get(t, replicas[0].env["SESSIONIZER_HTTP_ADDR"], r.monitor.Spec.Endpoints[0].Path)
	mentions(t, metrics, "sessionizer_records_total", imageVersion)
	start(t, "healthcheck", replicas[0].env, image(t).program(image(t).healthcheck...)...).succeeds()
	c.runCommand(t, r)

	// Another column goes in one replica at a time, from the last.
	r = release("'rolled' AS note", "")
	for i := len(replicas) - 1; i >= 0; i-- {
		stopAll(replicas[i : i+1])
		replicas[i] = c.start(t, r, replicas[i].name, r.set.Spec.Template.Spec)
		awaitProbes(t, r, replicas)
	}
	awaitResult("note = 'rolled'")

	// Another aggregate takes a generation. Helm creates its pods before it deletes the others.
	const summed = "sum(cents) AS cents"
	r = release(summed, "")
	if refused := c.start(t, r, r.command.Name, r.command.Spec); refused.wait() != 1 || !strings.Contains(refused.output(), "aggregates") {
		t.Errorf("the check does not foresee the refusal:\n%s", refused.output())
	}
	r = release(summed, "{generation: 2, settings: {ACCEPT: aggregates}}")
	former, replicas := replicas, c.startReplicas(t, r)
	replicas[0].until("meets the others", func() bool { return strings.Contains(replicas[0].output(), "members of another pipeline") })
	stopAll(former)
	awaitProbes(t, r, replicas)
	awaitResult("cents IS NOT NULL")
	mentions(t, c.runCommand(t, release(summed, "command: {args: [state]}")), group+"-shuffle/0", "visits-sessionizer-g2-")

	stopAll(replicas)
	mentions(t, c.runCommand(t, release(summed, "{stopped: true, command: {args: [reset, --yes]}}")), group+"-journal")
}
