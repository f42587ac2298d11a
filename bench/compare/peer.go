//go:build linux

package main

import (
	"bufio"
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
	// warmUpJobs is 2 because a JVM still gets faster in its second job.
	warmUpJobs  = 2
	warmUpLimit = 30 * time.Second
	// answerLimit is the longest that a peer may take to answer a command.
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
			if err := c.record(withKey(key, run, err)); err != nil {
				return err
			}
		}
	}
	return nil
}

// stillFaster returns a function that reports whether a peer's second store can still beat its first. In
// the workload that compares memory, both stores run to the end.
func (c *comparison) stillFaster(key report.Key) continueFunc {
	first := c.report.Get(report.Key{Workload: key.Workload, Engine: key.Engine, Store: report.Stores[0]})
	if key.Store == first.Store || first.Outcome != report.Finished || key.Workload == report.Million {
		return always
	}
	return func(cpu time.Duration) bool { return cpu <= first.CPU }
}

func always(time.Duration) bool { return true }

// runPeer starts a JVM, warms it up, and measures a job in it.
func (c *comparison) runPeer(ctx context.Context, key report.Key, warmUp, j job) (report.Run, error) {
	dir, err := os.MkdirTemp(c.dir, "peer")
	if err != nil {
		return report.Run{}, err
	}
	defer os.RemoveAll(dir)

	p, err := c.startPeer(exec.CommandContext(ctx, filepath.Join(c.root, "bench", "peers", "run"),
		string(key.Engine), string(key.Store), string(j.peerJob),
		"--brokers", c.servers.Broker,
		"--dir", dir,
		"--commit-ms", strconv.FormatInt(j.commit.Milliseconds(), 10),
		"--compression", compression,
	))
	if err != nil {
		return report.Run{}, err
	}
	defer p.quit()
	versions, err := p.expect("ready")
	if err != nil {
		return report.Run{}, err
	}
	c.report.Versions[key.Engine] = versions

	if err := c.warmUp(ctx, p, key, warmUp); err != nil {
		return report.Run{}, fmt.Errorf("warming up: %w", err)
	}
	// The peak of resident memory starts again from what is resident now.
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.Pid), []byte("5"), 0); err != nil {
		return report.Run{}, err
	}
	return c.runPeerJob(ctx, p, j, c.limit, c.stillFaster(key))
}

func (c *comparison) warmUp(ctx context.Context, p *peer, key report.Key, j job) error {
	deadline := time.Now().Add(min(warmUpLimit, c.limit))
	for jobs := 0; jobs < warmUpJobs && time.Now().Before(deadline); jobs++ {
		run, err := c.runPeerJob(ctx, p, j, time.Until(deadline), always)
		if err != nil {
			return err
		}
		if run.Outcome == report.Wrong {
			log.Printf("%s, %s: while warming up, %s", j.name, key.Title(), run.Note)
		}
	}
	return nil
}

// runPeerJob measures from the job's first record until all results are committed.
func (c *comparison) runPeerJob(
	ctx context.Context, p *peer, j job, limit time.Duration, shouldContinue continueFunc,
) (report.Run, error) {
	a, err := c.newAttempt(ctx, j, ignore)
	if err != nil {
		return report.Run{}, err
	}
	defer a.close()

	if err := p.ask(fmt.Sprintf("start %s %s %s", j.topic.name, a.output, a.group), "reading"); err != nil {
		return report.Run{}, err
	}
	run, err := c.watch(ctx, a, p.process, c.newBaseline(rig.CPU(p.Pid)), limit, shouldContinue)
	if err != nil {
		return run, err
	}

	if err := p.ask("stop", "stopped"); err != nil {
		// What the peer has committed can still be checked, but another job would fail to start.
		log.Printf("%s: stopping: %v", j.name, err)
		p.quit()
	}
	return c.verify(ctx, a, run)
}

// peer is a JVM that runs jobs. It takes a command on each line of its input, and answers with a line.
type peer struct {
	*process
	commands io.WriteCloser
	pipe     *os.File // the JVM's standard output
	answers  *bufio.Reader
}

func (c *comparison) startPeer(command *exec.Cmd) (*peer, error) {
	commands, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	pipe, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	command.Stdout = stdout

	p, err := c.start(command)
	if err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	return &peer{
		process:  p,
		commands: commands,
		pipe:     pipe,
		answers:  bufio.NewReader(pipe),
	}, nil
}

func (p *peer) ask(command, answer string) error {
	fmt.Fprintln(p.commands, command) // If the JVM has gone, expect reports that.
	_, err := p.expect(answer)
	return err
}

// expect reads a line that starts with a word, and returns the rest.
func (p *peer) expect(word string) (string, error) {
	line, err := p.readLine()
	if err != nil {
		return "", p.explain(fmt.Errorf("waiting for %q: %w", word, err))
	}
	rest, found := strings.CutPrefix(line, word)
	if !found {
		return "", p.explain(fmt.Errorf("waiting for %q: it said %q", word, line))
	}
	return strings.TrimSpace(rest), nil
}

func (p *peer) readLine() (string, error) {
	if err := p.pipe.SetReadDeadline(time.Now().Add(answerLimit)); err != nil {
		return "", err
	}
	return p.answers.ReadString('\n')
}

// quit ends the JVM. By now, how it ends changes nothing.
func (p *peer) quit() {
	_ = p.commands.Close()
	_ = p.wait(10 * time.Second)
	_ = p.pipe.Close()
}
