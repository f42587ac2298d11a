package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/config"
)

const usage = `sessionizer cuts a Kafka stream of events into sessions, exactly once.

Commands
  run                      The service: Kafka to Kafka, with state in Redis. The default.
    --until-end            Read no further than the present end of the input, and exit.
    --flush                With --until-end: close the sessions that are still open.
  profile [PATH...]        Find the key, the time, the disorder and the gap in the files that replay reads,
                           and print a query to start from. It needs no settings.
    --key, --time FIELD    Name the field, where the guess is wrong.
  replay [PATH...]         Run the pipeline over files, folders or stdin: JSON, CSV, TSV, Parquet or Avro.
                           Files may be in any order. A pipe is a stream, in which events can be late.
    --query SQL            Stands for SESSIONIZER_QUERY, and --query-file FILE for SESSIONIZER_QUERY_FILE.
    --output FILE          Write the results to a .jsonl, .csv, .tsv or .parquet file, in place of stdout.
    --strict               Exit 1 after any bad or late record, unknown field or text taken for no number.
    --dead-letters FILE    Keep the rejected records, with reason and origin.
    --table NAME=FILE      Stand in for a topic that the query joins: a dump, or CSV, JSON or Parquet.
  test PATH...             Run YAML files, or folders of them, that send events to a query and expect rows.
                           Exit 1 at a difference. It ignores the environment's settings.
    --update               Rewrite the expected rows to be those that come out.
  preview                  Print the query's results from the live input. No group, commit or Redis.
    --until-end, --flush   As for run.
    --limit N              Exit after N results.
    --table, --json        The default is a table on a terminal, and otherwise JSON Lines.
  generate                 Write made-up events to stdout, with the key user_id and the time ts.
    --topic NAME           Write to this topic at SESSIONIZER_BROKERS instead.
    --partitions N         The partitions of the topic, if it has to be created. Default 3.
    --kind KIND            clickstream, the default; journeys, with logins and devices; or counter.
    --rate N, --delay D    Run live, with N events a second, or D between two. Default 10 a second.
    --count N              Exit after N events. With no rate or delay: a history up to now, at once.
    --start TIME           The first event's time. With --seed, the bytes are repeatable.
    --seed N               Default: random.
    --visitors N           How many users are active at once.
    --disorder D           Put each event's time back by up to D.
    --late SHARE           Put this share of the events, such as 0.01, back by --late-by D. Default 1h.
  demo                     Show sessions from an embedded Kafka and Redis.
    --serve                Keep both servers up, with the status page, for your own clients.
  check                    Validate the settings and the query, and print the plan.
    --connect              Also try the brokers, topics, permissions, Redis and the schema registry.
    --schema               Print only the schema of the results.
  state                    List the group's tasks, with their offsets, watermarks and sizes.
    --json                 Print the list as JSON Lines.
    --key KEY              Print this key's open windows instead, as JSON Lines.
  rescale --partitions N   Give a stopped group's shuffles N partitions, and keep every window.
                           A group with no shuffle gets one. If it is cut short, run it again.
  reset                    Delete the group's offsets and state, so that it starts afresh.
    --from WHEN            Read on from earliest, latest, committed or a time. Default: SESSIONIZER_START.
    --tombstones           Delete the results that the next run makes anew from an upsert topic.
    --all-keys             Also delete Redis keys under the group's name that may be another cluster's.
    --yes                  Do not ask first.
  healthcheck              Exit 0 if the service at SESSIONIZER_HTTP_ADDR is healthy, and 1 if not.
    --ready                Ask instead whether it has joined the group and restored its state.
  help, version

Exit status: 0 done, 1 failed at run time, 2 wrong settings or query.

Settings are environment variables. Durations read as 500ms, 30m, 1h30m or 7d.
`

// helpWidth is the column at which a setting's description wraps.
const helpWidth = 100

func (p *process) help([]string) error {
	var text strings.Builder
	text.WriteString(usage)

	topic := ""
	for _, setting := range config.Settings() {
		if setting.Topic != topic {
			topic = setting.Topic
			fmt.Fprintf(&text, "\n%s\n", topic)
		}
		fallback := cmp.Or(setting.Default, setting.Unset, "none")
		fmt.Fprintf(&text, "  %-42s default: %s\n", config.Prefix+setting.Name, fallback)
		text.WriteString(terminal.Wrap(setting.Help, "      ", helpWidth))
	}

	_, err := io.WriteString(p.stdout, text.String())
	return err
}
