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
	command     []string
	signals     io.WriteCloser
	keeper      *exec.Cmd // nil once it is killed
	log         Buffer
	frozen      bool
}

// keeper runs a server, sends it the signals named on stdin, and kills it when that
// ends. So the server dies with the test's process, however that dies.
const keeper = `trap '' INT TERM HUP; redis-server "$@" & while read -r signal; do kill -s "$signal" $!; done; kill -s KILL $!; wait`

// StartRedis starts a server with lines of redis.conf, or skips. With a certificate it
// has only TLS, and wants the same of its clients.
func StartRedis(t *testing.T, certificate *Certificate, settings ...string) *RedisServer {
	t.Helper()
	if os.Getenv("TEST_REDIS") == "" {
		t.Skip("needs real servers")
	}
	_, err := exec.LookPath("redis-server")
	Must(t, err)
	s := &RedisServer{Port: freePort(t), t: t, certificate: certificate}
	dir := t.TempDir()
	lines := []string{"bind 127.0.0.1", fmt.Sprintf("dir %q", dir), fmt.Sprint("port ", s.Port)}
	if c := certificate; c != nil {
		lines = append(lines, "port 0", fmt.Sprint("tls-port ", s.Port), "tls-replication yes", "tls-cluster yes",
			fmt.Sprintf("tls-ca-cert-file %q\ntls-cert-file %q\ntls-key-file %q", c.CAFile, c.CertFile, c.KeyFile))
	}
	s.command = []string{"-c", keeper, "keeper", filepath.Join(dir, "redis.conf")}
	if len(settings) > 0 && strings.HasPrefix(settings[0], "sentinel ") {
		s.command = append(s.command, "--sentinel")
	} else {
		lines = append(lines, `save ""`, "repl-diskless-sync-delay 0")
	}
	Must(t, os.WriteFile(s.command[3], []byte(strings.Join(append(lines, settings...), "\n")+"\n"), 0o600))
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

// freePort returns one below those that the system hands out. To hold the UDP port
// of the same number keeps other tests off it.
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

// Start starts a server that was killed, and waits until it answers, if only that it is loading.
func (s *RedisServer) Start() {
	s.t.Helper()
	s.keeper = exec.CommandContext(context.WithoutCancel(s.t.Context()), "sh", s.command...)
	s.frozen = false
	s.keeper.Stdout = &s.log
	s.keeper.Stderr = &s.log
	var err error
	s.signals, err = s.keeper.StdinPipe()
	Must(s.t, err)
	Must(s.t, s.keeper.Start())
	Eventually(s.t, "Redis answers", func() bool {
		_, err := s.try("info", "server")
		return err == nil
	})
}

// Kill ends the server as a crash does, and waits for that.
func (s *RedisServer) Kill() {
	if s.keeper != nil {
		_ = s.signals.Close()
		_ = s.keeper.Wait()
		s.keeper = nil
	}
}

// Freeze makes the server silent with its connections open, as the loss of its machine does.
func (s *RedisServer) Freeze() {
	s.t.Helper()
	_, err := fmt.Fprintln(s.signals, "STOP")
	Must(s.t, err)
	s.frozen = true
}

func (s *RedisServer) running() bool { return s.keeper != nil && !s.frozen }

// Address returns the host and port, by the name that a certificate has.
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
		reply, err = s.try(command...) // a sentinel that changes a server's role closes its connections
	}
	Must(s.t, err)
	return reply
}

func (s *RedisServer) try(command ...any) (string, error) {
	options := &redis.Options{Addr: fmt.Sprint("127.0.0.1:", s.Port), Protocol: 2, MaxRetries: -1, DialerRetries: 1, DisableIdentity: true, ReadTimeout: Patience}
	if s.certificate != nil {
		options.TLSConfig = s.certificate.client
	}
	client := redis.NewClient(options)
	defer client.Close()
	reply, err := client.Do(s.t.Context(), command...).Result()
	return fmt.Sprint(reply), err
}

// Await repeats a command until its reply has some words.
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

// The places of the ACL SETUSER lines in docs/deploying.md.
const (
	serverACL = iota
	clusterACL
	sentinelACL
)

// RedisLogin is the user that AddUser makes, as a URL has it. It may use the keys of the default group.
const RedisLogin = "sessionizer:PASSWORD@"

// AddUser makes the user of docs/deploying.md, by the very line.
func (s *RedisServer) AddUser() { s.runDocumented(serverACL) }

func (s *RedisServer) runDocumented(place int) {
	s.t.Helper()
	manual, err := os.ReadFile("../../docs/deploying.md")
	Must(s.t, err)
	var command []any
	for word := range strings.FieldsSeq(regexp.MustCompile(`(?m)^ACL SETUSER .*`).FindAllString(string(manual), -1)[place]) {
		command = append(command, word)
	}
	s.Do(command...)
}
