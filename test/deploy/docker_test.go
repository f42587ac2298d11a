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

// service is a service as "docker-compose config" prints it.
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

// isOurs reports whether the service runs the image that the Dockerfile builds.
func (s service) isOurs() bool { return s.Image == "" }

// docker does Docker's work for docker-compose.yml. Every port of a service becomes a free port on
// loopback, and every volume a folder. The servers are this machine's, with the file's settings.
type docker struct {
	t        *testing.T
	services map[string]service
	ports    map[string]string // by SERVICE:PORT
	volumes  string            // the folder of the volumes
	running  map[string]*process
	order    []string // the running services, in the order of their starts
}

func newDocker(t *testing.T) *docker {
	var env []string
	for _, name := range []string{"KAFKA", "STATUS", "PROMETHEUS", "GRAFANA"} {
		env = append(env, name+"_PORT="+freePort(t))
	}
	config := run(t, root, env, "docker-compose", "--profile", "monitoring", "config", "--format", "json")
	var project struct{ Services map[string]service }
	must(t, json.Unmarshal([]byte(config), &project))

	d := &docker{
		t:        t,
		services: project.Services,
		ports:    map[string]string{},
		volumes:  t.TempDir(),
		running:  map[string]*process{},
	}
	for name, s := range d.services {
		for _, port := range s.Ports {
			d.ports[fmt.Sprint(name, ":", port.Target)] = port.Published
		}
	}
	return d
}

// port returns the port on loopback that stands for a port inside a service.
func (d *docker) port(name, inside string) string {
	id := name + ":" + inside
	if d.ports[id] == "" {
		d.ports[id] = freePort(d.t)
	}
	return d.ports[id]
}

// address matches kafka:9092, bash's kafka/9092, and a service's own :9092.
var address = regexp.MustCompile(`(^|[/@])([a-z]*)([:/])(\d{4,5})\b`)

// localize rewrites the addresses and the volumes' paths in a text of a service.
func (d *docker) localize(name, text string) string {
	text = address.ReplaceAllStringFunc(text, func(match string) string {
		parts := address.FindStringSubmatch(match)
		host := parts[2]
		if host == "" {
			host = name
		} else if _, ok := d.services[host]; !ok {
			d.t.Fatalf("%s names %s, which is no service", name, host)
		}
		return parts[1] + "127.0.0.1" + parts[3] + d.port(host, parts[4])
	})
	return strings.NewReplacer(d.mounts(name)...).Replace(text)
}

// mounts returns each of a service's mount points, followed by the folder that stands for it.
func (d *docker) mounts(name string) (pairs []string) {
	for _, volume := range d.services[name].Volumes {
		dir := filepath.Join(d.volumes, volume.Source)
		must(d.t, os.MkdirAll(dir, 0o755))
		pairs = append(pairs, volume.Target, dir)
	}
	return pairs
}

// up starts the services that are in no profile.
func (d *docker) up() {
	for _, name := range slices.Sorted(maps.Keys(d.services)) {
		if d.services[name].Profiles == nil {
			d.start(name)
		}
	}
}

// start starts a service, after the services that it depends on.
func (d *docker) start(name string) {
	if d.running[name] != nil {
		return
	}
	s := d.services[name]
	for needed, dependency := range s.DependsOn {
		d.start(needed)
		if dependency.Condition == "service_healthy" {
			d.running[needed].until("is healthy", func() bool { return d.healthy(needed) })
		}
	}

	env := s.Environment.with(nil)
	args := s.Command
	if s.isOurs() {
		env = image(d.t).env.with(env)
		args = image(d.t).command(args...)
	}
	for variable, value := range env {
		env[variable] = d.localize(name, value)
	}
	switch repository, _, _ := strings.Cut(s.Image, ":"); repository {
	case "apache/kafka":
		args = d.kafka(env)
	case "redis":
		args = slices.Concat(args, []string{
			"--bind", "127.0.0.1",
			"--port", d.port(name, "6379"),
			"--dir", d.localize(name, "/data"),
		})
	}

	d.running[name] = start(d.t, name, env, args...)
	d.order = append(d.order, name)
}

// kafka has the class that the image uses turn the variables into settings and format the storage.
// It returns the broker's command.
func (d *docker) kafka(env variables) []string {
	jars := strings.TrimSpace(run(d.t, root, nil, "scripts/servers", "jars"))
	java := []string{"java", "-XX:TieredStopAtLevel=1", "-cp", jars + "/*"}
	java = append(java, strings.Fields(env["KAFKA_HEAP_OPTS"])...)

	dir := d.t.TempDir()
	defaults := d.t.TempDir()
	write(d.t, filepath.Join(defaults, "log4j2.yaml"), "")
	write(d.t, filepath.Join(defaults, "tools-log4j2.yaml"), "")
	wrapper := []string{"kafka.docker.KafkaDockerWrapper", "setup", "-D", defaults, "-M", defaults, "-F", dir}
	setup := start(d.t, "Kafka's setup", env, slices.Concat(java, wrapper)...)
	// Like the image, this accepts storage that is formatted already.
	if setup.wait() != 0 && !strings.Contains(setup.output(), "already formatted") {
		d.t.Fatal(setup.output())
	}
	return append(java, "kafka.Kafka", filepath.Join(dir, "server.properties"))
}

func (d *docker) healthy(name string) bool {
	s := d.services[name]
	if len(s.Healthcheck.Test) < 2 || s.Healthcheck.Test[0] != "CMD" {
		d.t.Fatalf("%s has no health check in exec form", name)
	}
	var args []string
	for _, arg := range s.Healthcheck.Test[1:] {
		args = append(args, d.localize(name, arg))
	}
	if s.isOurs() {
		args = image(d.t).program(args...)
	} else if args[0] == "redis-cli" {
		args = slices.Insert(args, 1, "-p", d.port(name, "6379"))
	}
	return start(d.t, name+"'s health check", d.running[name].env, args...).wait() == 0
}

// down stops each service before the services that it depends on, and keeps the volumes.
func (d *docker) down() {
	for _, name := range slices.Backward(d.order) {
		p := d.running[name].terminate()
		if d.services[name].isOurs() {
			p.succeeds()
		} else {
			p.wait()
		}
	}
	d.running = map[string]*process{}
	d.order = nil
}
