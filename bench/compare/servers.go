//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

// connect reaches the servers, and starts them if none are named. The function undoes that, also after an error.
func (c *comparison) connect(ctx context.Context) (disconnect func(), err error) {
	script := filepath.Join(c.root, "scripts", "servers")
	dir := cmp.Or(os.Getenv("SERVERS_DIR"), filepath.Join(c.root, ".servers"))
	started := c.kafka == "" && scriptedBroker(dir) == 0 // those that were running stay
	disconnect = func() {
		if c.servers != nil {
			c.servers.Delete(c.prefix)
			c.servers.Close()
		}
		if started {
			if _, err := output(exec.CommandContext(context.WithoutCancel(ctx), script, "stop")); err != nil {
				log.Print(err)
			}
		}
	}
	if c.kafka == "" {
		log.Print("starting the servers")
		exports, err := output(exec.CommandContext(ctx, script, "start"))
		if err != nil {
			return disconnect, err
		}
		if _, err := fmt.Sscanf(exports, "export TEST_KAFKA=%s TEST_REDIS=%s", &c.kafka, &c.redis); err != nil {
			return disconnect, fmt.Errorf("reading %q: %w", exports, err)
		}
	}
	servers, err := rig.Connect(c.kafka, c.redis)
	if err != nil {
		return disconnect, err
	}
	c.servers = servers
	if _, err := servers.Admin.BrokerMetadata(ctx); err != nil {
		return disconnect, fmt.Errorf("reaching Kafka: %w", err)
	}
	info := servers.Redis.InfoMap(ctx, "server")
	if info.Err() != nil {
		return disconnect, fmt.Errorf("reaching Redis: %w", info.Err())
	}
	kafka := "Kafka"
	if settings, _ := os.ReadFile(filepath.Join(dir, "run", "kafka.properties")); bytes.Contains(settings, []byte("PLAINTEXT://"+c.kafka+",")) {
		c.brokerPID = cmp.Or(c.brokerPID, scriptedBroker(dir))
		if jars, _ := filepath.Glob(filepath.Join(dir, "jars", "kafka_*.jar")); len(jars) == 1 {
			_, version, _ := strings.Cut(filepath.Base(jars[0]), "-")
			kafka += " " + strings.TrimSuffix(version, ".jar")
		}
	}
	c.report.Servers = kafka + " and Redis " + info.Item("Server", "redis_version")
	return disconnect, nil
}

// scriptedBroker returns the process of the broker that scripts/servers runs in a folder, or 0.
func scriptedBroker(dir string) int {
	text, _ := os.ReadFile(filepath.Join(dir, "run", "kafka.pid"))
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(text)))
	if command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); !bytes.Contains(command, []byte("kafka.Kafka")) {
		return 0
	}
	return pid
}
