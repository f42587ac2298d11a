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
	"strings"
	"syscall"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

const (
	warmUpLimit = 30 * time.Second
	// answerLimit is the longest that a peer may take to answer a command.
	answerLimit = 3 * time.Minute
)

func (c *comparison) peerEntrants(j job) (entrants []entrant) {
	for _, r := range c.rivalsIn(j.workload) {
		entrants = append(entrants, entrant{
			key: report.Key{Workload: j.name, Engine: r.engine, Store: r.store},
			run: func(ctx context.Context) (report.Run, error) { return c.runPeer(ctx, r, j) },
		})
	}
	return entrants
}

// runPeer measures a job in a warm JVM, and keeps the JVM for later jobs unless it has failed.
func (c *comparison) runPeer(ctx context.Context, r rival, j job) (report.Run, error) {
	p, err := c.takePeer(ctx, jvm{rival: r, memory: j.memory}, j.name)
	if err != nil {
		return report.Run{}, err
	}
	defer func() {
		if p.isBroken {
			p.quit()
		} else {
			c.pool.put(p)
		}
	}()

	if err := c.warmUp(ctx, p, *j.warmUp); err != nil {
		return report.Run{}, fmt.Errorf("warming up: %w", err)
	}
	// The peak of resident memory starts again from what is resident now.
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.Pid), []byte("5"), 0); err != nil {
		return report.Run{}, err
	}

	a, err := c.newAttempt(ctx, j, ignore)
	if err != nil {
		return report.Run{}, err
	}
	defer a.close()
	run, err := c.runPeerJob(ctx, p, a, c.limit)
	if err != nil {
		return run, err
	}
	return c.verify(ctx, a, run)
}

// warmUp runs a short job in a JVM that has not yet run the workload. A new JVM runs it twice, because it still gets
// faster in its second job.
func (c *comparison) warmUp(ctx context.Context, p *peer, j job) error {
	jobs := 1
	switch p.warmFor {
	case j.name:
		return nil
	case "":
		jobs = 2
	}
	p.warmFor = j.name

	deadline := time.Now().Add(min(warmUpLimit, c.limit))
	for ; jobs > 0 && time.Now().Before(deadline); jobs-- {
		a, err := c.newAttempt(ctx, j, ignore)
		if err != nil {
			return err
		}
		_, err = c.runPeerJob(ctx, p, a, time.Until(deadline))
		a.close()
		if err != nil {
			return err
		}
	}
	return nil
}

// runPeerJob measures from the job's first record until all results are committed.
func (c *comparison) runPeerJob(ctx context.Context, p *peer, a *attempt, limit time.Duration) (report.Run, error) {
	p.isBroken = true // until the job has stopped
	start := fmt.Sprintf("start %s %d %s %s %s", a.peerJob, a.commit.Milliseconds(), a.topic.name, a.output, a.group)
	if err := p.ask(start, "reading"); err != nil {
		return report.Run{}, err
	}
	run, err := c.watch(ctx, a, p.process, c.newBaseline(rig.CPU(p.Pid)), limit, func() {})
	if err != nil {
		return run, err
	}

	if err := p.ask("stop", "stopped"); err != nil {
		// What the peer has committed can still be checked, once it writes no more.
		log.Printf("%s: stopping: %v", a.name, err)
		p.quit()
		return run, nil
	}
	p.isBroken = false
	return run, nil
}

// peer is a JVM that runs jobs. It takes a command on each line of its input, and answers with a line.
type peer struct {
	*process
	jvm jvm
	// warmFor is the last workload that the JVM has warmed up for, if any.
	warmFor report.Workload
	// isBroken says that the JVM cannot start another job.
	isBroken bool

	commands io.WriteCloser
	pipe     *os.File // the JVM's standard output
	answers  *bufio.Reader
}

func (c *comparison) startPeer(ctx context.Context, v jvm) (*peer, error) {
	if err := c.buildPeers(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(c.dir, "peer")
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, filepath.Join(c.root, "bench", "peers", "run"),
		string(v.engine), v.memory.String(), string(v.store),
		"--brokers", c.servers.Broker,
		"--dir", dir,
		"--compression", compression,
	)
	// A suspended JVM would not notice that its input has ended.
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p, err := c.startWithPipes(command)
	if err != nil {
		return nil, err
	}

	p.jvm = v
	versions, err := p.expect("ready")
	if err != nil {
		p.quit()
		return nil, err
	}
	c.report.Versions[v.engine] = versions
	return p, nil
}

func (c *comparison) startWithPipes(command *exec.Cmd) (*peer, error) {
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
