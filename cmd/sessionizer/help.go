package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/sessionizer/sessionizer/internal/config"
)

const usage = `sessionizer cuts a Kafka stream of events into sessions, exactly once.

Commands
  run                      The service: Kafka to Kafka, with state in Redis. The default.
    --until-end            Read no further than the present end of the input, and exit.
    --flush                With --until-end: close the sessions that are still open.
  replay [FILE...]         The same over JSON Lines files (.gz too) or stdin, to stdout.
    --dead-letters FILE    Keep the rejected records, with reason and origin.
  demo                     Show sessions from an embedded Kafka and Redis.
    --serve                Keep them up for your own clients.
  check                    Validate the settings and the query, and print the plan.
    --connect              Also try the brokers, topics, permissions and Redis.
  help, version

Exit status: 0 done, 1 failed at run time, 2 wrong settings or query.

Settings are environment variables. Durations read as 500ms, 30m, 1h30m or 7d.
`

func (p *process) help([]string) error {
	var text strings.Builder
	text.WriteString(usage)
	for _, s := range config.Settings() {
		fmt.Fprintf(&text, "  %-30s default: %s\n      %s\n", config.Prefix+s.Name, cmp.Or(s.Default, "none"), s.Help)
	}
	_, err := io.WriteString(p.stdout, text.String())
	return err
}
