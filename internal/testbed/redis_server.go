package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// RedisServer is a redis-server process of one test, on loopback.
type RedisServer struct {
	Port int

	t           *testing.T
	certificate *Certificate // nil for plain text
	arguments   []string     // of redis-server

	supervisor *exec.Cmd      // nil once the server is killed
	signals    io.WriteCloser // the supervisor's stdin
	log        Buffer
	frozen     bool
}

// supervisorScript runs a server, sends it the signals named on stdin, and kills it when stdin ends. So
// the server dies with the test's process, however that process dies.
const supervisorScript = `
trap '' INT TERM HUP
redis-server "$@" &
while read -r signal; do kill -s "$signal" $!; done
kill -s KILL $!
wait`

// StartRedis starts a server with some lines of redis.conf, or skips. With a certificate the server
// speaks only TLS, and its clients must present the same certificate.
func StartRedis(t *testing.T, certificate *Certificate, settings ...string) *RedisServer {
	t.Helper()
	if os.Getenv("TEST_REDIS") == "" {
		t.Skip("needs real servers")
	}
	_, err := exec.LookPath("redis-server")
	Must(t, err)

	s := &RedisServer{Port: freePort(t), t: t, certificate: certificate}
	s.configure(settings)
	t.Cleanup(func() {
		s.Kill()
		if t.Failed() {
			log := s.log.String()
			t.Logf("the log of Redis at %d ends:\n%s", s.Port, log[max(0, len(log)-1000):])
		}
	})
	s.Start()
	return s
}

// configure writes the server's redis.conf, and sets its arguments.
func (s *RedisServer) configure(settings []string) {
	dir := s.t.TempDir()
	path := filepath.Join(dir, "redis.conf")
	s.arguments = []string{path}
	lines := []string{"bind 127.0.0.1", fmt.Sprintf("dir %q", dir), fmt.Sprint("port ", s.Port)}

	if s.certificate != nil {
		lines = append(lines,
			"port 0",
			fmt.Sprint("tls-port ", s.Port),
			"tls-replication yes",
			"tls-cluster yes",
			fmt.Sprintf("tls-ca-cert-file %q", s.certificate.CAFile),
			fmt.Sprintf("tls-cert-file %q", s.certificate.CertFile),
			fmt.Sprintf("tls-key-file %q", s.certificate.KeyFile),
		)
	}
	if len(settings) > 0 && strings.HasPrefix(settings[0], "sentinel ") {
		s.arguments = append(s.arguments, "--sentinel")
	} else {
		lines = append(lines, `save ""`, "repl-diskless-sync-delay 0")
	}

	lines = append(lines, settings...)
	Rewrite(s.t, path, strings.Join(lines, "\n")+"\n")
}

// freePort returns a TCP port below the ephemeral range. The test holds the UDP port of the same number,
// which keeps other tests from choosing the port while its server is down.
func freePort(t *testing.T) int {
	var listen net.ListenConfig
	for range 1000 {
		port := 20000 + rand.N(10000)
		address := fmt.Sprint("127.0.0.1:", port)
		claim, err := listen.ListenPacket(t.Context(), "udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := listen.Listen(t.Context(), "tcp", address); err == nil {
			Must(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

// Start starts a server that is not running, and waits until it answers. It may still be loading its data.
func (s *RedisServer) Start() {
	s.t.Helper()
	args := append([]string{"-c", supervisorScript, "supervisor"}, s.arguments...)
	s.supervisor = exec.CommandContext(context.WithoutCancel(s.t.Context()), "sh", args...)
	s.supervisor.Stdout = &s.log
	s.supervisor.Stderr = &s.log
	s.frozen = false

	var err error
	s.signals, err = s.supervisor.StdinPipe()
	Must(s.t, err)
	Must(s.t, s.supervisor.Start())
	Eventually(s.t, "Redis answers", func() bool {
		_, err := s.try("info", "server")
		return err == nil
	})
}

// Kill ends the server as a crash does, and waits until it has exited.
func (s *RedisServer) Kill() {
	if s.supervisor != nil {
		_ = s.signals.Close()
		_ = s.supervisor.Wait()
		s.supervisor = nil
	}
}

// Freeze makes the server silent with its connections open, as the loss of its machine does.
func (s *RedisServer) Freeze() {
	s.t.Helper()
	_, err := fmt.Fprintln(s.signals, "STOP")
	Must(s.t, err)
	s.frozen = true
}

func (s *RedisServer) running() bool { return s.supervisor != nil && !s.frozen }

// Address returns the host and port. With TLS the host is the name in the server's certificate.
func (s *RedisServer) Address() string {
	if s.certificate != nil {
		return fmt.Sprint("localhost:", s.Port)
	}
	return fmt.Sprint("127.0.0.1:", s.Port)
}

// Do runs a command as the default user, and returns the reply as fmt prints it.
func (s *RedisServer) Do(command ...any) string {
	s.t.Helper()
	reply, err := s.try(command...)
	if _, refused := errors.AsType[redis.Error](err); err != nil && !refused {
		// A sentinel that changes a server's role closes the server's connections.
		reply, err = s.try(command...)
	}
	Must(s.t, err)
	return reply
}

func (s *RedisServer) try(command ...any) (string, error) {
	options := &redis.Options{
		Addr:            fmt.Sprint("127.0.0.1:", s.Port),
		Protocol:        2,
		MaxRetries:      -1,
		DialerRetries:   1,
		DisableIdentity: true,
		ReadTimeout:     Patience,
	}
	if s.certificate != nil {
		options.TLSConfig = s.certificate.client
	}

	client := redis.NewClient(options)
	defer client.Close()
	reply, err := client.Do(s.t.Context(), command...).Result()
	return fmt.Sprint(reply), err
}

// Await repeats a command until its reply contains some words.
func (s *RedisServer) Await(words string, command ...any) {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%v at %d says %s", command, s.Port, words), func() bool {
		reply, err := s.try(command...)
		return err == nil && strings.Contains(reply, words)
	})
}

// Size returns the number of keys in all databases.
func (s *RedisServer) Size() (keys int) {
	s.t.Helper()
	for _, match := range regexp.MustCompile(`:keys=(\d+)`).FindAllStringSubmatch(s.Do("info", "keyspace"), -1) {
		n, _ := strconv.Atoi(match[1])
		keys += n
	}
	return keys
}

// The indexes of the ACL SETUSER lines in docs/deploying.md.
const (
	serverACL = iota
	clusterACL
	sentinelACL
	liveACL
)

// RedisLogin is the user that AddUser makes, as it stands in a URL. The user may use the default group's keys.
const RedisLogin = "sessionizer:PASSWORD@"

// AddUser makes the user that docs/deploying.md describes, by running the documented command.
func (s *RedisServer) AddUser() { s.runDocumented(serverACL) }

// AllowLiveKeys gives that user the documented permissions for the LIVE_PREFIX "live:".
func (s *RedisServer) AllowLiveKeys() { s.runDocumented(liveACL) }

// runDocumented runs one of the ACL SETUSER lines in docs/deploying.md.
func (s *RedisServer) runDocumented(index int) {
	s.t.Helper()
	manual := Content(s.t, filepath.Join(moduleRoot(s.t), "docs", "deploying.md"))
	line := regexp.MustCompile(`(?m)^ACL SETUSER .*`).FindAllString(manual, -1)[index]

	var command []any
	for word := range strings.FieldsSeq(line) {
		command = append(command, word)
	}
	s.Do(command...)
}

// moduleRoot returns the nearest folder with a go.mod, from the test's package upwards.
func moduleRoot(t *testing.T) string {
	t.Helper()
	folder, err := os.Getwd()
	Must(t, err)
	for folder != filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder
		}
		folder = filepath.Dir(folder)
	}
	t.Fatal("the test does not run inside a module")
	return ""
}
