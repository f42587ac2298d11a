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

// Replica is one replica of the product, through all its restarts. One goroutine uses it at a time.
type Replica struct {
	Name string

	rig     *Rig
	binary  string
	environ []string
	http    string   // the address of its status page
	process *process // nil before the first start
}

// NewReplica returns a replica that is not running. The settings lack their prefix.
func (r *Rig) NewReplica(ctx context.Context, name, binary string, settings ...string) (*Replica, error) {
	replica := &Replica{Name: name, rig: r, binary: binary}
	err := r.reserve(ctx, &replica.http)
	replica.Set(append(settings, "HTTP_ADDR="+replica.http)...)
	return replica, err
}

// Set adds or replaces settings, from the next start on. They lack their prefix.
func (r *Replica) Set(settings ...string) {
	for _, setting := range settings {
		r.environ = append(r.environ, "SESSIONIZER_"+setting)
	}
}

// Start starts the service, and does not wait.
func (r *Replica) Start(ctx context.Context) (err error) {
	r.process, err = r.rig.start(ctx, r.Name, false, r.environ, r.binary, "run")
	return err
}

// Drain reads the input to its end and closes all sessions.
func (r *Replica) Drain(ctx context.Context) error {
	if err := r.Begin(ctx, "run", "--until-end", "--flush"); err != nil {
		return err
	}
	return r.Finish(ctx)
}

// Begin starts a command that ends by itself, in the place of the service.
func (r *Replica) Begin(ctx context.Context, arguments ...string) (err error) {
	r.process, err = r.rig.start(ctx, r.Name, true, r.environ, append([]string{r.binary}, arguments...)...)
	return err
}

// Finish waits for the command of Begin to exit with status 0.
func (r *Replica) Finish(ctx context.Context) error { return r.process.succeeds(ctx, r.rig.Patience) }

// Running reports whether there is a process.
func (r *Replica) Running() bool {
	if r.process == nil {
		return false
	}
	select {
	case <-r.process.ended:
		return false
	default:
		return true
	}
}

// Kill sends SIGKILL.
func (r *Replica) Kill() { r.process.kill() }

// KillAfterLines kills the command of Begin a pause after it has printed some lines, unless it has ended by then.
// It reports whether it has killed the command.
func (r *Replica) KillAfterLines(ctx context.Context, lines int, pause time.Duration) bool {
	deadline := time.Now().Add(r.rig.Patience)
	for r.Running() && r.process.linesPrinted() < lines && time.Now().Before(deadline) {
		if Sleep(ctx, 10*time.Millisecond) != nil {
			break
		}
	}
	_ = Sleep(ctx, pause) // If ctx has ended, the command is killed at once.
	r.Kill()
	return !r.process.cmd.ProcessState.Exited()
}

// Freeze sends SIGSTOP.
func (r *Replica) Freeze() { r.process.signal(syscall.SIGSTOP) }

// Thaw sends SIGCONT.
func (r *Replica) Thaw() { r.process.signal(syscall.SIGCONT) }

// Stop sends SIGTERM, once the process is old enough to handle the signal. The process must exit with
// status 0.
func (r *Replica) Stop(ctx context.Context) error {
	err := r.rig.Await(ctx, func(ctx context.Context) error {
		_, err := r.get(ctx, "/healthz")
		return err
	})
	if err != nil {
		return err
	}
	r.process.end(syscall.SIGTERM)
	return r.process.succeeds(ctx, r.rig.Patience)
}

// Ready fails unless the replica has joined the group and restored its tasks.
func (r *Replica) Ready(ctx context.Context) error {
	_, err := r.get(ctx, "/readyz")
	return err
}

func (r *Replica) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.http+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Name, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s with %s", r.Name, path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// Metrics has the values of each metric's series. A series with labels is also there under its full name.
type Metrics map[string][]float64

// Sum adds up a metric's series.
func (m Metrics) Sum(name string) (sum float64) {
	for _, v := range m[name] {
		sum += v
	}
	return sum
}

// OfPartition returns a metric's value for a partition, or 0 if the replica does not report one.
func (m Metrics) OfPartition(name, topic string, partition int32) float64 {
	return m.Sum(fmt.Sprintf(`%s{partition="%d",topic=%q}`, name, partition, topic))
}

// Metrics reads /metrics.
func (r *Replica) Metrics(ctx context.Context) (Metrics, error) {
	page, err := r.get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}

	metrics := Metrics{}
	for line := range strings.Lines(string(page)) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] == "#" {
			continue
		}
		sample, err := strconv.ParseFloat(fields[len(fields)-1], 64)
		if err != nil {
			return nil, fmt.Errorf("the metrics of %s: %w", r.Name, err)
		}
		name, _, hasLabels := strings.Cut(fields[0], "{")
		metrics[name] = append(metrics[name], sample)
		if hasLabels {
			metrics[fields[0]] = []float64{sample}
		}
	}
	return metrics, nil
}

// SaveDiagnostics saves a running replica's metrics to NAME.metrics. Then it ends the replica by
// SIGQUIT, which dumps its goroutines to its log.
func (r *Replica) SaveDiagnostics(ctx context.Context) error {
	if !r.Running() {
		return nil
	}
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	r.Thaw()
	page, err := r.get(ctx, "/metrics")
	r.process.end(syscall.SIGQUIT)
	select {
	case <-r.process.ended:
	case <-time.After(patience):
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.rig.Dir, r.Name+".metrics"), page, 0o644)
}
