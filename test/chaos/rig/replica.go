//go:build linux

package rig

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Replica is the product, through all its restarts. One goroutine uses it at a time.
type Replica struct {
	Name string

	rig     *Rig
	binary  string
	environ []string
	http    string
	process *process // nil before the first start
}

// NewReplica returns a replica that is not running. The settings lack their prefix.
func (r *Rig) NewReplica(ctx context.Context, name, binary string, settings ...string) (*Replica, error) {
	c := &Replica{Name: name, rig: r, binary: binary}
	err := r.reserve(ctx, &c.http)
	for _, setting := range append(settings, "HTTP_ADDR="+c.http) {
		c.environ = append(c.environ, "SESSIONIZER_"+setting)
	}
	return c, err
}

// Start starts the service, and does not wait.
func (c *Replica) Start(ctx context.Context) (err error) {
	c.process, err = c.rig.start(ctx, c.Name, false, c.environ, c.binary, "run")
	return err
}

// Drain reads the input to its end and closes all sessions.
func (c *Replica) Drain(ctx context.Context) (err error) {
	c.process, err = c.rig.start(ctx, c.Name, true, c.environ, c.binary, "run", "--until-end", "--flush")
	if err != nil {
		return err
	}
	return c.process.succeeds(ctx, c.rig.Patience)
}

// Running reports whether there is a process.
func (c *Replica) Running() bool {
	if c.process == nil {
		return false
	}
	select {
	case <-c.process.ended:
		return false
	default:
		return true
	}
}

// Kill is kill -9.
func (c *Replica) Kill() { c.process.kill() }

// Freeze is SIGSTOP.
func (c *Replica) Freeze() { c.process.signal(syscall.SIGSTOP) }

// Thaw is SIGCONT.
func (c *Replica) Thaw() { c.process.signal(syscall.SIGCONT) }

// Stop is SIGTERM, once the process is old enough to handle that. It must exit with status 0.
func (c *Replica) Stop(ctx context.Context) error {
	if err := c.rig.Await(ctx, func(ctx context.Context) error {
		_, err := c.get(ctx, "/healthz")
		return err
	}); err != nil {
		return err
	}
	c.process.end(syscall.SIGTERM)
	return c.process.succeeds(ctx, c.rig.Patience)
}

// Ready fails unless the replica has joined the group and restored its tasks.
func (c *Replica) Ready(ctx context.Context) error {
	_, err := c.get(ctx, "/readyz")
	return err
}

func (c *Replica) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.http+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Name, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s with %s", c.Name, path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// Metrics has the values of each metric's series.
type Metrics map[string][]float64

// Sum adds up a metric's series.
func (m Metrics) Sum(name string) (sum float64) {
	for _, v := range m[name] {
		sum += v
	}
	return sum
}

// Metrics reads /metrics.
func (c *Replica) Metrics(ctx context.Context) (Metrics, error) {
	page, err := c.get(ctx, "/metrics")
	metrics := Metrics{}
	for line := range strings.Lines(string(page)) {
		if v, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' ')+1:]), 64); err == nil && line[0] != '#' {
			name := line[:strings.IndexAny(line, "{ ")]
			metrics[name] = append(metrics[name], v)
		}
	}
	return metrics, err
}

// Autopsy saves a running replica's metrics to NAME.metrics, and ends it with a dump of its goroutines in its log.
func (c *Replica) Autopsy(ctx context.Context) error {
	if !c.Running() {
		return nil
	}
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c.Thaw()
	page, err := c.get(ctx, "/metrics")
	c.process.end(syscall.SIGQUIT)
	select {
	case <-c.process.ended:
	case <-time.After(patience):
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.rig.Dir, c.Name+".metrics"), page, 0o644)
}
