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

// connect reaches the servers, and first starts them if the flags name none. The caller must call
// disconnect, also after an error.
func (c *comparison) connect(ctx context.Context) error {
	if c.kafka == "" {
		if err := c.startServers(ctx); err != nil {
			return err
		}
	}
	servers, err := rig.Connect(c.kafka, c.redis)
	if err != nil {
		return err
	}
	c.servers = servers

	if _, err := servers.Admin.BrokerMetadata(ctx); err != nil {
		return fmt.Errorf("reaching Kafka: %w", err)
	}
	info := servers.Redis.InfoMap(ctx, "server")
	if err := info.Err(); err != nil {
		return fmt.Errorf("reaching Redis: %w", err)
	}

	kafka := "Kafka"
	if c.usesScriptedBroker() {
		c.brokerPID = cmp.Or(c.brokerPID, c.scriptedBrokerPID())
		kafka = c.scriptedBrokerTitle()
	}
	if c.brokerCPU() == 0 {
		log.Print("the broker's CPU will not be measured: set -broker-pid, or SERVERS_DIR if scripts/servers runs it")
	}
	c.report.Servers = kafka + " and Redis " + info.Item("Server", "redis_version")
	return nil
}

// disconnect deletes what the comparison wrote, and stops the servers if it started them.
func (c *comparison) disconnect(ctx context.Context) {
	if c.servers != nil {
		c.servers.Delete(c.prefix)
		c.servers.Close()
	}
	if c.schemas != nil {
		c.schemas.Close()
	}
	if c.startedServers {
		if _, err := c.runServersScript(context.WithoutCancel(ctx), "stop"); err != nil {
			log.Print(err)
		}
	}
}

func (c *comparison) startServers(ctx context.Context) error {
	log.Print("starting the servers")
	c.startedServers = c.scriptedBrokerPID() == 0
	exports, err := c.runServersScript(ctx, "start")
	if err != nil {
		return err
	}
	if _, err := fmt.Sscanf(exports, "export TEST_KAFKA=%s TEST_REDIS=%s", &c.kafka, &c.redis); err != nil {
		return fmt.Errorf("reading %q: %w", exports, err)
	}
	return nil
}

func (c *comparison) runServersScript(ctx context.Context, action string) (string, error) {
	return output(exec.CommandContext(ctx, filepath.Join(c.root, "scripts", "servers"), action))
}

// serversPath returns a path inside the folder of scripts/servers.
func (c *comparison) serversPath(name string) string {
	dir := cmp.Or(os.Getenv("SERVERS_DIR"), filepath.Join(c.root, ".servers"))
	return filepath.Join(dir, name)
}

// usesScriptedBroker reports whether the comparison's broker is the one that scripts/servers runs.
func (c *comparison) usesScriptedBroker() bool {
	settings, _ := os.ReadFile(c.serversPath("run/kafka.properties"))
	return bytes.Contains(settings, []byte("PLAINTEXT://"+c.kafka+","))
}

// scriptedBrokerPID returns the process id of the broker that scripts/servers runs, or 0 if it runs none.
func (c *comparison) scriptedBrokerPID() int {
	text, _ := os.ReadFile(c.serversPath("run/kafka.pid"))
	pid, _ := strconv.Atoi(string(bytes.TrimSpace(text)))
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if !bytes.Contains(command, []byte("kafka.Kafka")) {
		return 0
	}
	return pid
}

// scriptedBrokerTitle returns "Kafka", with the version that scripts/servers has started, if any.
func (c *comparison) scriptedBrokerTitle() string {
	version, _ := os.ReadFile(c.serversPath("run/kafka.version"))
	return strings.TrimSpace("Kafka " + string(version))
}
