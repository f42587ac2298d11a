//go:build linux

package rig

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/test/chaos/tap"
)

// Redis is a primary with no persistence, behind a Link. One goroutine changes it at a time.
type Redis struct {
	Tap  tap.Tap
	Link *Link

	rig *Rig
	*redisServer
}

type redisServer struct {
	address string
	process *process
}

// StartRedis starts Redis, and waits until it answers.
func (r *Rig) StartRedis(ctx context.Context, traps *tap.Traps) (*Redis, error) {
	s, err := r.newRedisServer(ctx)
	if err != nil {
		return nil, err
	}
	link, err := r.newLink(ctx, s.address)
	return &Redis{
		Tap:         tap.Tap{Traps: traps},
		Link:        link,
		rig:         r,
		redisServer: s,
	}, err
}

func (r *Rig) newRedisServer(ctx context.Context) (*redisServer, error) {
	s := &redisServer{}
	if err := r.reserve(ctx, &s.address); err != nil {
		return nil, err
	}
	return s, s.start(ctx, r)
}

func (s *redisServer) start(ctx context.Context, r *Rig) (err error) {
	host, port, _ := net.SplitHostPort(s.address)
	// A replica saves what it is sent, and a restart must not find that file.
	dump := fmt.Sprint("redis-", time.Now().UnixNano(), ".rdb")
	s.process, err = r.start(ctx, "redis", false, nil, "redis-server", "--bind", host, "--port", port,
		"--dir", r.Dir, "--dbfilename", dump, "--save", "", "--repl-diskless-sync-delay", "0")
	if err != nil {
		return err
	}
	return r.Await(ctx, func(ctx context.Context) error { return s.Do(ctx, "PING") })
}

func (s *redisServer) ask(ctx context.Context, command ...string) (string, error) {
	args := append([]string{"-e", "-u", "redis://" + s.address}, command...)
	reply, err := exec.CommandContext(ctx, "redis-cli", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("asking Redis to %s: %w: %s", command[0], err, reply)
	}
	return string(reply), nil
}

// Do runs a command on the server itself, and not through the Link.
func (s *redisServer) Do(ctx context.Context, command ...string) error {
	_, err := s.ask(ctx, command...)
	return err
}

// Info returns the first number of that name in INFO.
func (s *redisServer) Info(ctx context.Context, name string) (int64, error) {
	info, err := s.ask(ctx, "INFO")
	if err != nil {
		return 0, err
	}
	found := regexp.MustCompile(`\b` + name + `[:=](\d+)`).FindStringSubmatch(info)
	if found == nil {
		return 0, fmt.Errorf("there is no %s in Redis's INFO", name)
	}
	return strconv.ParseInt(found[1], 10, 64)
}

// Strings returns the values of the keys that have a prefix, by the rest of their names. Neither the prefix nor the
// names may have spaces or patterns.
func (s *redisServer) Strings(ctx context.Context, prefix string) (map[string]string, error) {
	const script = "local lines = {} for i, key in ipairs(redis.call('KEYS', ARGV[1])) do " +
		"lines[i] = key .. ' ' .. redis.call('GET', key) end return lines"
	reply, err := s.ask(ctx, "EVAL", script, "0", prefix+"*")
	values := map[string]string{}
	for line := range strings.Lines(strings.TrimSpace(reply)) {
		key, value, _ := strings.Cut(line, " ")
		values[strings.TrimPrefix(key, prefix)] = value
	}
	return values, err
}

// URL returns the server's own URL, or the URL of a new tap for one replica. The tap serves until ctx ends.
func (r *Redis) URL(ctx context.Context, tapped bool, replica string) (string, error) {
	if !tapped {
		return "redis://" + r.address, nil
	}
	front, err := r.rig.Listen(ctx)
	if err != nil {
		return "", err
	}
	go r.Tap.Redis(ctx, front, r.Link.address, replica)
	return "redis://" + front.Addr().String(), nil
}

// Restart kills the server, and starts it empty.
func (r *Redis) Restart(ctx context.Context) error {
	r.process.kill()
	return r.start(ctx, r.rig)
}

// FailOver syncs a new replica, cuts it off while meanwhile runs, and then puts it in the primary's place.
func (r *Redis) FailOver(ctx context.Context, meanwhile func(context.Context) error) error {
	standby, err := r.rig.newRedisServer(ctx)
	if err != nil {
		return err
	}
	if err := r.sync(ctx, standby); err != nil {
		return err
	}
	if err := standby.Do(ctx, "REPLICAOF", "NO", "ONE"); err != nil {
		return err
	}
	if err := meanwhile(ctx); err != nil {
		return err
	}

	r.process.kill()
	r.redisServer = standby
	return r.Link.redirect(standby.address)
}

// sync makes a server a replica of the primary, and waits until it has the primary's data.
func (r *Redis) sync(ctx context.Context, standby *redisServer) error {
	host, port, _ := net.SplitHostPort(r.address)
	if err := standby.Do(ctx, "REPLICAOF", host, port); err != nil {
		return err
	}
	return r.rig.Await(ctx, func(ctx context.Context) error {
		info, err := standby.ask(ctx, "INFO", "replication")
		if err != nil {
			return err
		}
		if !strings.Contains(info, "master_link_status:up") {
			return fmt.Errorf("the replica of Redis at %s is not in sync", standby.address)
		}
		return nil
	})
}
