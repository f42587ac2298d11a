package main

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/tools/querytest"
)

func (p *process) test(args []string) error {
	flags := flag.NewFlagSet("test", flag.ContinueOnError)
	options := querytest.Options{Now: time.Now(), Report: p.stdout}
	flags.BoolVar(&options.Update, "update", false, "")
	paths, err := parseFlags(flags, args)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		return config.Errorf("test needs the YAML files to run, or folders of them")
	}
	files, err := querytest.Find(paths)
	if err != nil {
		return config.Errorf("%w", err)
	}

	counts := map[querytest.Verdict]int{}
	for _, file := range files {
		counts[querytest.Run(file, options)]++
	}

	summary := fmt.Sprint(counts[querytest.Passed], " passed")
	if updated := counts[querytest.Updated]; updated > 0 {
		summary += fmt.Sprint(", ", updated, " updated")
	}
	if failed := counts[querytest.Failed]; failed > 0 {
		summary += fmt.Sprint(", ", failed, " failed")
	}
	if wrong := counts[querytest.Wrong]; wrong > 0 {
		return config.Errorf("%s, and %s could not be run", summary, english.Plural(wrong, "file", ""))
	}
	if counts[querytest.Failed] > 0 {
		return errors.New(summary)
	}
	fmt.Fprintln(p.stdout, summary)
	return nil
}
