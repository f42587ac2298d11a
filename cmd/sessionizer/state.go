package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/admin"
)

func (p *process) state(args []string) error {
	flags := flag.NewFlagSet("state", flag.ContinueOnError)
	asJSON := flags.Bool("json", false, "")
	var key *string // nil unless it is given, since a key may be empty
	flags.Func("key", "", func(text string) error {
		key = &text
		return nil
	})
	if err := parseOnlyFlags(flags, args); err != nil {
		return err
	}
	cfg, err := p.loadService()
	if err != nil {
		return err
	}
	if key != nil {
		return p.lookUp(cfg, *key)
	}
	ctx, stop := untilSignal()
	defer stop()
	tasks, err := admin.Tasks(ctx, cfg)
	if err != nil {
		return err
	}
	isRescaling := func(task admin.TaskState) bool { return task.RescalingTo > 0 }
	if i := slices.IndexFunc(tasks, isRescaling); i >= 0 {
		fmt.Fprintf(p.stderr, "A rescale has begun and not ended, so some of these tasks may be old and some new. "+
			"If it was cut short, run `sessionizer rescale --partitions %d` again.\n", tasks[i].RescalingTo)
	}
	if !*asJSON {
		return writeTasks(p.stdout, tasks)
	}
	encoder := json.NewEncoder(p.stdout)
	for _, task := range tasks {
		if err := encoder.Encode(task); err != nil {
			return err
		}
	}
	return nil
}

func writeTasks(w io.Writer, tasks []admin.TaskState) error {
	number := func(n *int64) string {
		if n == nil {
			return "-"
		}
		return strconv.FormatInt(*n, 10)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TASK\tOFFSET\tLAG\tWATERMARK\tHELD\tMEMORY\tSTORED\tMEMBER")
	for _, t := range tasks {
		offset := number(t.Offset)
		watermark := "-"
		if t.Detached {
			offset += " (detached)"
		}
		if t.Watermark != nil {
			watermark = t.Watermark.Format(time.RFC3339)
		}
		if t.Idle {
			watermark += " (idle)"
		}
		fmt.Fprintf(
			table,
			"%s/%d\t%s\t%s\t%s\t%d\t%s\t%s\t%s\n",
			terminal.Printable(t.Topic),
			t.Partition,
			offset,
			number(t.Lag),
			watermark,
			t.Held,
			humanize.IBytes(
				uint64(t.MemoryBytes),
			),
			humanize.IBytes(uint64(t.StoredBytes)),
			cmp.Or(terminal.Printable(t.Member), "-"),
		)
	}
	return table.Flush()
}

func (p *process) lookUp(cfg *pipeline.Pipeline, key string) error {
	ctx, stop := untilSignal()
	defer stop()
	out := bufio.NewWriter(p.stdout)
	found := false
	logger := p.logger(p.stderr, slog.LevelWarn)
	err := admin.Lookup(ctx, cfg, key, logger, func(task record.Partition, held engine.KeyState) {
		found = true
		fmt.Fprintf(
			out,
			`{"task":%q,"stage":%d,"status":%q,"state":%s}`+"\n",
			task,
			held.Stage,
			held.Status,
			terminal.Printable(string(held.Object)),
		)
	})
	if err == nil && !found {
		fmt.Fprintf(p.stderr, "Group %s holds nothing for the key %q.\n", cfg.Group, key)
		if cfg.Job.Plan.Stitches() {
			fmt.Fprintln(p.stderr, "STITCH holds a device under the key device:ID, and a user under user:ID.")
		}
	}
	return cmp.Or(err, out.Flush())
}
