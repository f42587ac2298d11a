package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// service is one of docker-compose config.
type service struct {
	Image       string
	Profiles    []string
	Command     []string
	Environment variables
	DependsOn   map[string]struct{ Condition string } `json:"depends_on"`
	Healthcheck struct {
		Test    []string
		Disable bool
	}
	Ports []struct {
		HostIP    string `json:"host_ip"`
		Target    int
		Published string
	}
	Volumes []struct{ Type, Source, Target string }
}

// engine does Docker's work for docker-compose.yml. Every port of a service becomes a free one on
// loopback, and every volume a folder. The servers are this machine's, with the file's settings.
type engine struct {
	t        *testing.T
	services map[string]service
	ports    map[string]string // by SERVICE:PORT
	volumes  string
	running  map[string]*process
	order    []string // of their starts
}

func newEngine(t *testing.T) *engine {
	var env []string
	for _, name := range []string{"KAFKA", "STATUS", "PROMETHEUS", "GRAFANA"} {
		env = append(env, name+"_PORT="+freePort(t))
	}
	var project struct{ Services map[string]service }
	must(t, json.Unmarshal([]byte(run(t, root, env, "docker-compose", "--profile", "monitoring", "config", "--format", "json")), &project))
	e := &engine{t: t, services: project.Services, ports: map[string]string{}, volumes: t.TempDir(), running: map[string]*process{}}
	for name, s := range e.services {
		for _, port := range s.Ports {
			e.ports[fmt.Sprint(name, ":", port.Target)] = port.Published
		}
	}
	return e
}

func (e *engine) port(name, inside string) string {
	id := name + ":" + inside
	if e.ports[id] == "" {
		e.ports[id] = freePort(e.t)
	}
	return e.ports[id]
}

// address matches kafka:9092, bash's kafka/9092, and a service's own :9092.
var address = regexp.MustCompile(`(^|[/@])([a-z]*)([:/])(\d{4,5})\b`)

// move rewrites the addresses and the volumes' paths in a text of a service.
func (e *engine) move(name, text string) string {
	text = address.ReplaceAllStringFunc(text, func(match string) string {
		parts := address.FindStringSubmatch(match)
		host := parts[2]
		if host == "" {
			host = name
		} else if _, ok := e.services[host]; !ok {
			e.t.Fatalf("%s names %s, which is no service", name, host)
		}
		return parts[1] + "127.0.0.1" + parts[3] + e.port(host, parts[4])
	})
	return strings.NewReplacer(e.mounts(name)...).Replace(text)
}

func (e *engine) mounts(name string) (pairs []string) {
	for _, volume := range e.services[name].Volumes {
		dir := filepath.Join(e.volumes, volume.Source)
		must(e.t, os.MkdirAll(dir, 0o755))
		pairs = append(pairs, volume.Target, dir)
	}
	return pairs
}

func (e *engine) up() {
	for _, name := range slices.Sorted(maps.Keys(e.services)) {
		if e.services[name].Profiles == nil {
			e.start(name)
		}
	}
}

func (e *engine) start(name string) {
	if e.running[name] != nil {
		return
	}
	s := e.services[name]
	for needed, dependency := range s.DependsOn {
		if e.start(needed); dependency.Condition == "service_healthy" {
			e.running[needed].until("is healthy", func() bool { return e.healthy(needed) })
		}
	}
	env, args := s.Environment.with(nil), s.Command
	if s.Image == "" {
		env, args = image(e.t).env.with(env), image(e.t).command(args...)
	}
	for variable, value := range env {
		env[variable] = e.move(name, value)
	}
	switch repository, _, _ := strings.Cut(s.Image, ":"); repository {
	case "apache/kafka":
		args = e.kafka(env)
	case "redis":
		args = slices.Concat(args, []string{"--bind", "127.0.0.1", "--port", e.port(name, "6379"), "--dir", e.move(name, "/data")})
	}
	e.running[name], e.order = start(e.t, name, env, args...), append(e.order, name)
}

// kafka has the class that the image uses turn the variables into settings and format the storage.
// It returns the broker's command.
func (e *engine) kafka(env variables) []string {
	jars, dir := strings.TrimSpace(run(e.t, root, nil, "scripts/servers", "jars")), e.t.TempDir()
	java := slices.Concat([]string{"java", "-XX:TieredStopAtLevel=1", "-cp", jars + "/*"}, strings.Fields(env["KAFKA_HEAP_OPTS"]))
	defaults := e.t.TempDir()
	write(e.t, filepath.Join(defaults, "log4j2.yaml"), "")
	write(e.t, filepath.Join(defaults, "tools-log4j2.yaml"), "")
	setup := start(e.t, "Kafka's setup", env, slices.Concat(java, []string{"kafka.docker.KafkaDockerWrapper", "setup", "-D", defaults, "-M", defaults, "-F", dir})...)
	if setup.wait() != 0 && !strings.Contains(setup.output(), "already formatted") { // as the image does
		e.t.Fatal(setup.output())
	}
	return append(java, "kafka.Kafka", filepath.Join(dir, "server.properties"))
}

func (e *engine) healthy(name string) bool {
	s := e.services[name]
	if len(s.Healthcheck.Test) < 2 || s.Healthcheck.Test[0] != "CMD" {
		e.t.Fatalf("%s has no health check in exec form", name)
	}
	var args []string
	for _, arg := range s.Healthcheck.Test[1:] {
		args = append(args, e.move(name, arg))
	}
	if s.Image == "" {
		args = image(e.t).program(args...)
	} else if args[0] == "redis-cli" {
		args = slices.Insert(args, 1, "-p", e.port(name, "6379"))
	}
	return start(e.t, name+"'s health check", e.running[name].env, args...).wait() == 0
}

// down stops each service before those that it depends on, and keeps the volumes.
func (e *engine) down() {
	for _, name := range slices.Backward(e.order) {
		if p := e.running[name].terminate(); e.services[name].Image == "" {
			p.succeeds()
		} else {
			p.wait()
		}
	}
	e.running, e.order = map[string]*process{}, nil
}
