package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestEveryCommandLogsInAndNamesWhatItLacks(t *testing.T) {
	t.Parallel()
	b := testbed.Secured(t)
	settings := append(b.AsPlainUser(), "REDIS_URL="+b.RedisURL, "GROUP="+b.Group, "INPUT_TOPICS="+b.Input,
		"OUTPUT_TOPIC="+b.Output, "HTTP_ADDR=127.0.0.1:0", "MEMORY_LIMIT=off")
	expect := func(status int, command, says string, others ...string) {
		t.Helper()
		got := invoke(slices.Concat(settings, others), "", strings.Fields(command)...)
		text := got.stdout + got.stderr
		showsPassword := strings.Contains(text, "hunter2") || strings.Contains(text, testbed.PlainPassword)
		if got.status != status || !strings.Contains(text, says) || showsPassword {
			t.Fatalf("%s gave %+v, and should exit %d, say %q and show no password", command, got, status, says)
		}
	}
	allow := func(operation, kind, name, pattern string) {
		b.Grant(testbed.ACL{
			Principal: "User:" + testbed.PlainUser,
			Operation: operation,
			Kind:      kind,
			Name:      name,
			Pattern:   pattern,
		})
	}

	generate := "generate --count 50 --partitions 1 --topic " + b.Input
	preview := "preview --until-end --flush"
	run := "run --until-end"
	for _, command := range []string{generate, preview, run, "check --connect", "state", "reset --yes"} {
		expect(exitFailed, command, "check SESSIONIZER_KAFKA_USER and SESSIONIZER_KAFKA_PASSWORD",
			"KAFKA_PASSWORD=hunter2")
	}

	expect(exitFailed, generate, "Write on topic "+b.Input)
	allow("Write", "topic", b.Input, "literal")
	expect(exitFailed, generate, "--create --topic "+b.Input+" --partitions 1")
	allow("Create", "topic", b.Input, "literal")
	expect(exitDone, generate, "50 events")
	expect(exitFailed, preview, "Read on topic "+b.Input)
	allow("Read", "topic", b.Input, "literal")
	expect(exitDone, preview, "50 records")

	got := invoke(settings, "", "check", "--connect")
	if got.status != exitFailed {
		t.Fatalf("check gave %+v", got)
	}
	b.Grant(testbed.ACLsOf(t, testbed.Commands(got.stderr, "kafka-acls.sh"))...)
	allow("Create", "topic", b.Group, "prefixed")
	expect(exitDone, "check --connect", "the brokers answer by TLS, and take the plain login")
	expect(exitDone, run, "committed and stopped")
	expect(exitDone, "state", b.Input)
	expect(exitFailed, "reset --yes", "Delete on group "+b.Group)
	allow("Delete", "group", b.Group, "literal")
	expect(exitDone, "reset --yes --from earliest", "has been reset")
}
