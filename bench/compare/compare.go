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

	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

// comparison is one invocation.
type comparison struct {
	options
	root, dir string // the module's folder, and one for scratch
	servers   *rig.Servers
	report    *report.Results
	faults    []error // of runs, after which the others go on

	prefix     string // of every topic, group and key
	names      int
	buildPeers func() error
}

// compare measures what the options ask for. It prints the report also if that is cut short.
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
	fmt.Print(results.Markdown())
	if o.chart != "" {
		err = errors.Join(err, os.WriteFile(o.chart, []byte(results.Chart()), 0o644))
	}
	return errors.Join(append(c.faults, err)...)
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
		_, err := output(exec.CommandContext(ctx, "mvn", "-q", "-B", "-f", filepath.Join(c.root, "bench", "peers", "pom.xml"), "package"))
		return err
	})
	ours := c.engines.has(string(report.Sessionizer))
	if ours {
		if err := c.buildSessionizer(ctx); err != nil {
			return err
		}
	}
	disconnect, err := c.connect(ctx)
	defer disconnect()
	if err != nil {
		return err
	}
	c.report.Machine = machine()

	for _, s := range sources {
		if err := c.measureSource(ctx, s); err != nil {
			return err
		}
	}
	for _, t := range trials {
		if ours && c.only.has(t.name) {
			log.Printf("%s: measuring", t.name)
			if err := t.measure(c, ctx); err != nil {
				c.faults = append(c.faults, fmt.Errorf("%s: %w", t.name, err))
			}
			if err := errors.Join(c.save(), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// newName returns a name that is the prefix of no other.
func (c *comparison) newName() string {
	c.names++
	return fmt.Sprintf("%s-%04d", c.prefix, c.names)
}

func (c *comparison) record(run report.Run) error {
	log.Print(run)
	if run.Outcome == report.Wrong || run.Outcome == report.Failed {
		c.faults = append(c.faults, errors.New(run.String()))
	}
	c.report.Put(run)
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
