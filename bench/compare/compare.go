//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

// comparison is one invocation of the command.
type comparison struct {
	options
	root    string // the module's folder
	dir     string // a folder for scratch files
	servers *rig.Servers
	// startedServers says that this command started the servers, and so must stop them.
	startedServers bool
	schemas        *srfake.Registry // nil until a workload needs it
	pool           pool

	report *report.Results
	// failures are the errors of runs, parts and experiments, after which the others go on.
	failures []error

	prefix     string       // of every topic, group and key
	names      int          // the number of names that newName has returned
	buildPeers func() error // Only the first call builds.
}

// compare measures what the options ask for. It prints the report even if the measuring is cut short.
func compare(ctx context.Context, o options) error {
	results, err := report.Load(o.results, o.scale, o.commit)
	if err != nil {
		return err
	}
	c := &comparison{options: o, report: results, prefix: "compare-" + rand.Text()[:8]}
	if o.only.String() != "none" && o.engines.String() != "none" {
		err = c.run(ctx)
	}
	if results.Machine == "" {
		return errors.Join(err, errors.New("nothing has been measured"))
	}

	// Standard output is for the manual, which holds no targets.
	fmt.Print(results.Markdown())
	fmt.Fprint(os.Stderr, results.Targets())
	if o.chart != "" {
		err = errors.Join(err, os.WriteFile(o.chart, []byte(results.Chart()), 0o644))
	}
	return errors.Join(append(c.failures, err)...)
}

func (c *comparison) run(ctx context.Context) (err error) {
	c.root, err = output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}"))
	if err != nil {
		return err
	}
	c.dir, err = os.MkdirTemp("", "sessionizer-compare")
	if err != nil {
		return err
	}
	defer os.RemoveAll(c.dir)

	c.buildPeers = sync.OnceValue(func() error {
		log.Print("building the peers")
		pom := filepath.Join(c.root, "bench", "peers", "pom.xml")
		_, err := output(exec.CommandContext(ctx, "mvn", "-q", "-B", "-f", pom, "package"))
		return err
	})
	if c.measuresSessionizer() {
		if err := c.buildSessionizer(ctx); err != nil {
			return err
		}
	}

	defer c.disconnect(ctx)
	if err := c.connect(ctx); err != nil {
		return err
	}
	c.report.Machine = machine()

	if err := c.runParts(ctx); err != nil {
		return err
	}
	return c.runExperiments(ctx)
}

func (c *comparison) runParts(ctx context.Context) error {
	defer c.pool.close()
	for _, p := range parts {
		if !c.only.has(p.name) {
			continue
		}
		if err := c.finishStep(ctx, p.name, c.measurePart(ctx, p)); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) runExperiments(ctx context.Context) error {
	for _, e := range experiments {
		if !c.measuresSessionizer() || !c.only.has(e.name) {
			continue
		}
		log.Printf("%s: measuring", e.name)
		if err := c.finishStep(ctx, e.name, e.measure(c, ctx)); err != nil {
			return err
		}
	}
	return nil
}

// finishStep notes the failure of a part or an experiment, if any. It returns an error only if the others cannot go on.
func (c *comparison) finishStep(ctx context.Context, name string, failure error) error {
	if failure != nil && ctx.Err() == nil {
		log.Printf("%s: %v", name, failure)
		c.failures = append(c.failures, fmt.Errorf("%s: %w", name, failure))
	}
	return errors.Join(c.save(), ctx.Err())
}

// newName returns a name that is the prefix of no other name.
func (c *comparison) newName() string {
	c.names++
	return fmt.Sprintf("%s-%04d", c.prefix, c.names)
}

// record adds a run to the report, and saves the report.
func (c *comparison) record(run report.Run) error {
	if run.Outcome == report.Wrong || run.Outcome == report.Failed {
		c.failures = append(c.failures, errors.New(run.String()))
	}
	c.report.Add(run)
	return c.save()
}

func (c *comparison) save() error {
	if c.results == "" {
		return nil
	}
	return c.report.Save(c.results)
}

func machine() string {
	var kib float64
	_, _ = fmt.Sscan(rig.ProcField("/proc/meminfo", "MemTotal"), &kib)
	model := strings.TrimSpace(rig.ProcField("/proc/cpuinfo", "model name") + " (" + runtime.GOARCH + ")")
	return fmt.Sprintf("%d cores of %s and %.0f GiB of memory", runtime.NumCPU(), model, kib/(1<<20))
}
