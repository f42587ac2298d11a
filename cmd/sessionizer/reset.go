package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/admin"
)

func (p *process) reset(args []string) error {
	how := admin.ResetOptions{Out: p.stdout, Confirm: p.confirm, Offer: p.ask}
	flags := flag.NewFlagSet("reset", flag.ContinueOnError)
	yes := flags.Bool("yes", false, "")
	flags.BoolVar(&how.AllKeys, "all-keys", false, "")
	flags.BoolVar(&how.Tombstones, "tombstones", false, "")
	zone := slices.DeleteFunc(
		slices.Clone(p.environ),
		func(entry string) bool { return !strings.HasPrefix(entry, config.Prefix+"TIME_ZONE=") },
	)
	flags.Func("from", "", func(text string) error {
		how.FromCommitted = strings.EqualFold(strings.TrimSpace(text), "committed")
		if how.FromCommitted {
			how.From = nil
			return nil
		}
		cfg, _, err := pipeline.Load(append(zone, config.Prefix+"START="+text))
		if err != nil || strings.TrimSpace(text) == "" {
			return errors.New("use earliest, latest, or a time such as 2026-03-01T10:00:00Z; or else committed")
		}
		how.From = &cfg.Start
		return nil
	})
	if err := parseOnlyFlags(flags, args); err != nil {
		return err
	}
	if *yes {
		how.Confirm = func() error { return nil }
		how.Offer = nil
	}
	cfg, err := p.loadService()
	if err != nil {
		return err
	}
	return admin.Reset(context.Background(), cfg, how)
}

func (p *process) confirm() error {
	if !isTerminal(p.stdin) {
		return config.Errorf("nothing was deleted; add --yes to go ahead")
	}
	if !p.ask("Go ahead?") {
		return errors.New("nothing was deleted")
	}
	return nil
}

// ask reports whether the user answers a question with yes. A terminal gives one line to each read.
func (p *process) ask(question string) bool {
	fmt.Fprintf(p.stderr, "%s [y/N] ", question)
	answer, _ := bufio.NewReader(p.stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
