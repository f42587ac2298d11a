//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

const (
	// A JVM still gets faster in its second job.
	warmUpJobs  = 2
	warmUpLimit = 30 * time.Second
	answerLimit = 3 * time.Minute
)

// measurePeers runs each chosen peer and store in a JVM of its own.
func (c *comparison) measurePeers(ctx context.Context, warmUp, j job) error {
	if err := c.buildPeers(); err != nil {
		return err
	}
	for _, engine := range report.Peers {
		if !j.takesPart(engine) {
			continue
		}
		for _, store := range c.stores(engine) {
			key := report.Key{Workload: j.name, Engine: engine, Store: store}
			log.Printf("%s, %s: running", j.name, key.Title())
			run, err := c.runPeer(ctx, key, warmUp, j)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err := c.record(named(key, run, err)); err != nil {
				return err
			}
		}
	}
	return nil
}

// stillFaster returns whether a peer's second store can yet beat its first. Where memory is judged, both run to the end.
func (c *comparison) stillFaster(key report.Key) func(cpu time.Duration) bool {
	first := c.report.Get(report.Key{Workload: key.Workload, Engine: key.Engine, Store: report.Stores[0]})
	if key.Store == first.Store || first.Outcome != report.Finished || key.Workload == report.Million {
		return always
	}
	return func(cpu time.Duration) bool { return cpu <= first.CPU }
}

func always(time.Duration) bool { return true }

func (c *comparison) runPeer(ctx context.Context, key report.Key, warmUp, j job) (run report.Run, err error) {
	dir, err := os.MkdirTemp(c.dir, "peer")
	if err != nil {
		return run, err
	}
	defer os.RemoveAll(dir)
	p, err := c.startPeer(exec.CommandContext(ctx, filepath.Join(c.root, "bench", "peers", "run"), string(key.Engine), string(key.Store), string(j.job),
		"--brokers", c.servers.Broker, "--dir", dir, "--commit-ms", strconv.FormatInt(j.commit.Milliseconds(), 10), "--compression", compression))
	if err != nil {
		return run, err
	}
	defer p.quit()
	versions, err := p.expect("ready")
	if err != nil {
		return run, err
	}
	c.report.Versions[key.Engine] = versions
	for jobs, end := 0, time.Now().Add(min(warmUpLimit, c.limit)); jobs < warmUpJobs && time.Now().Before(end); jobs++ {
		run, err = c.runPeerJob(ctx, p, warmUp, time.Until(end), always)
		if err != nil {
			return run, fmt.Errorf("warming up: %w", err)
		} else if run.Outcome == report.Wrong {
			log.Printf("%s, %s: while warming up, %s", j.name, key.Title(), run.Note)
		}
	}
	// The peak of resident memory starts again from what is resident now.
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.Pid), []byte("5"), 0); err != nil {
		return run, err
	}
	return c.runPeerJob(ctx, p, j, c.limit, c.stillFaster(key))
}

// runPeerJob counts from the job's first record until all results are committed.
func (c *comparison) runPeerJob(ctx context.Context, p *peer, j job, limit time.Duration, goOn func(time.Duration) bool) (run report.Run, err error) {
	a, err := c.newAttempt(ctx, j, ignore)
	if err != nil {
		return run, err
	}
	defer a.close()
	if err := p.ask(fmt.Sprintf("start %s %s %s", j.topic.name, a.output, a.group), "reading"); err != nil {
		return run, err
	}
	run, err = c.watch(ctx, a, p.process, c.newMeter(rig.CPU(p.Pid)), limit, goOn)
	if err != nil {
		return run, err
	}
	if err := p.ask("stop", "stopped"); err != nil {
		// What it has committed can still be judged, and another job would fail to start.
		log.Printf("%s: stopping: %v", j.name, err)
		p.quit()
	}
	return c.judge(ctx, a, run)
}

// peer is a JVM that runs jobs. It takes a command on each line of its input, and answers with a line.
type peer struct {
	*process
	commands io.WriteCloser
	pipe     *os.File
	answers  *bufio.Reader
}

func (c *comparison) startPeer(command *exec.Cmd) (*peer, error) {
	commands, stdinErr := command.StdinPipe()
	pipe, stdout, err := os.Pipe()
	if err := cmp.Or(stdinErr, err); err != nil {
		return nil, err
	}
	defer stdout.Close()
	command.Stdout = stdout
	p, err := c.start(command)
	if err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	return &peer{process: p, commands: commands, pipe: pipe, answers: bufio.NewReader(pipe)}, nil
}

func (p *peer) ask(command, answer string) error {
	fmt.Fprintln(p.commands, command) // if it has gone, there is no answer either
	_, err := p.expect(answer)
	return err
}

// expect reads a line that starts with a word, and returns the rest.
func (p *peer) expect(word string) (string, error) {
	deadlineErr := p.pipe.SetReadDeadline(time.Now().Add(answerLimit))
	line, err := p.answers.ReadString('\n')
	rest, found := strings.CutPrefix(line, word)
	err = cmp.Or(deadlineErr, err)
	if err == nil && !found {
		err = fmt.Errorf("it said %q", line)
	}
	if err != nil {
		return "", p.explain(fmt.Errorf("waiting for %q: %w", word, err))
	}
	return strings.TrimSpace(rest), nil
}

// quit ends the JVM. By now, how it ends changes nothing.
func (p *peer) quit() {
	_ = p.commands.Close()
	_ = p.end(10 * time.Second)
	_ = p.pipe.Close()
}
