package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/tablefile"
	"github.com/sessionizer/sessionizer/internal/pipeline/tableset"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

func (p *process) check(args []string) error {
	flags := flag.NewFlagSet("check", flag.ContinueOnError)
	connect := flags.Bool("connect", false, "")
	schema := flags.Bool("schema", false, "")
	if err := parseOnlyFlags(flags, args); err != nil {
		return err
	}
	cfg, err := p.loadConfig()
	if err != nil {
		return err
	}
	limitMemory(cfg)
	if *schema {
		return printSchema(p.stdout, cfg)
	}
	if err := cfg.ForTopics(); err != nil {
		return err
	}
	if err := tableset.CheckOffline(cfg, p.logger(p.stderr, slog.LevelWarn)); err != nil {
		return err
	}
	fmt.Fprint(p.stdout, cfg.Job.Plan)
	if cfg.Job.Revises() {
		fmt.Fprint(p.stdout, plan.ExplanationItem("_pane", "its index and timing, and the _ids that it replaces"))
	}
	printTableFiles(p.stdout, cfg)
	printFormats(p.stdout, cfg)
	printShuffles(p.stdout, cfg)
	printWaits(p.stdout, cfg)
	if !*connect {
		return nil
	}
	if err := cfg.ForService(); err != nil {
		return err
	}
	fmt.Fprintln(p.stdout, "Connections")
	return admin.Check(context.Background(), cfg, p.stdout)
}

func printSchema(out io.Writer, cfg *pipeline.Pipeline) error {
	if cfg.Output.Value == nil || cfg.Output.Value.Schema() == "" {
		return config.Errorf(
			"--schema prints that of the results, so it needs %sOUTPUT_FORMAT=avro, protobuf or json_schema",
			config.Prefix,
		)
	}
	_, err := fmt.Fprintln(out, strings.TrimSpace(cfg.Output.Value.Schema()))
	return err
}

// printTableFiles describes the tables that have been read from files, if there are any.
func printTableFiles(out io.Writer, cfg *pipeline.Pipeline) {
	heading := "Files\n"
	for _, t := range cfg.Job.Plan.Tables {
		if !t.IsFile {
			continue
		}
		stats := t.Stats()
		line := fmt.Sprintf("%s has %s, in %s of memory",
			tablefile.Locate(t.Name, cfg.Query.File), english.Plural(stats.Rows, "row", ""), budget.Size(int64(stats.Bytes)))
		if stats.Unkeyed > 0 {
			line += fmt.Sprintf(", and %d more with no key, which can match nothing", stats.Unkeyed)
		}
		fmt.Fprintf(out, "%s  %s\n", heading, line)
		heading = ""
	}
}

// printFormats prints nothing for JSON in and out.
func printFormats(out io.Writer, cfg *pipeline.Pipeline) {
	var lines string
	line := func(label string, f format.Format, how string) { lines += fmt.Sprintf("  %-11s %s%s\n", label, f, how) }
	input := func(label string, e format.Encoding, how string) {
		if e.Schema != nil {
			how = ", by the schema file, with no prefix"
		} else if e.Format.NeedsSchema() {
			how = ", by the schema that each names in the registry"
		}
		line(label, e.Format, how)
	}
	output := func(label, part string, e format.Encoder) {
		switch {
		case e == nil:
		case cfg.OutputTopic == "":
			line(label, e.Format(), ", once there is an OUTPUT_TOPIC; printed results are JSON")
		case e.Schema() == "":
			line(label, e.Format(), "")
		case cfg.Registry == nil:
			line(label, e.Format(), ", with no prefix; check --schema prints the results' schema")
		default:
			line(label, e.Format(), ", registered as "+cfg.OutputTopic+"-"+part)
		}
	}
	in := cfg.Job.Input
	if in.Framing != "" {
		input("records", in.Value, ", split by "+string(in.Framing))
	} else if in.Value.Format != format.JSON {
		input("records", in.Value, "")
	}
	if in.Key.HasFields() {
		input("their keys", in.Key, "")
	}
	output("results", "value", cfg.Output.Value)
	output("their keys", "key", cfg.Output.Key)
	if lines != "" {
		fmt.Fprint(out, "Formats\n", lines)
	}
}

func printShuffles(out io.Writer, cfg *pipeline.Pipeline) {
	always := cfg.ShuffledStages(max(1, len(cfg.InputTopics)))
	sometimes := cfg.ShuffledStages(max(2, len(cfg.InputTopics)))
	fmt.Fprintln(out, "Shuffle")
	switch {
	case cfg.Job.Plan.Stateless():
		fmt.Fprintln(out, "  none")
	case len(sometimes) == 0:
		fmt.Fprintln(out, "  none, so all events of a key must be in one partition")
	case sometimes[0] > 0:
		fmt.Fprintln(out, "  into stage 1 none, so all events of a key must be in one partition")
	}
	for _, stage := range sometimes {
		line := "through topic " + cfg.ShuffleTopic(stage)
		if len(cfg.Job.Plan.Stages) > 1 {
			line = fmt.Sprintf("into stage %d %s", stage+1, line)
		}
		if !slices.Contains(always, stage) {
			line += ", unless the input has one partition"
		}
		fmt.Fprintln(out, " ", line)
	}
	if cfg.Shuffle == config.ShuffleAuto && !cfg.Job.Plan.Stateless() {
		fmt.Fprintln(out, "  a group with state shuffles its input only if it did before, which --connect shows")
	}
}
