package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/tools/generate"
)

func (p *process) generate(args []string) error {
	options, topic, err := generateFlags(args)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	out := newPipe(p.stdout)
	logger := p.logger(p.stderr, slog.LevelInfo)
	sink := generate.Lines(out)
	if topic.Name != "" {
		dialer, warnings, err := config.LoadKafka(p.environ)
		for _, warning := range warnings {
			logger.Warn(warning)
		}
		if err != nil {
			return err
		}
		topic.Dialer = dialer
		topic.Patience = 30 * time.Second
		topic.Logger = logger
		sink, err = topic.Open(ctx)
		if err != nil && ctx.Err() != nil {
			return nil // asked to stop before anything was written
		} else if err != nil {
			return err
		}
	}
	summary, err := generate.Run(ctx, options, sink)
	if out.closed {
		return nil
	} else if err != nil {
		return err
	}
	if summary.Last.After(time.Now().Add(time.Second)) {
		logger.Warn("events are ahead of the clock; use an earlier --start, or none")
	}
	fmt.Fprintln(p.stderr, summary)
	return nil
}

func generateFlags(args []string) (o generate.Options, topic generate.Topic, err error) {
	o = generate.Options{Seed: uint64(rand.Uint32()), Rate: 10, LateBy: time.Hour}
	var delay time.Duration
	flags := flag.NewFlagSet("generate", flag.ContinueOnError)
	flags.StringVar(&topic.Name, "topic", "", "")
	countFlag(flags, "partitions", &topic.Partitions, 10_000)
	flags.StringVar((*string)(&o.Kind), "kind", string(generate.Clickstream), "")
	numberFlag(flags, "rate", &o.Rate, 1e-9, math.MaxFloat64, "a number of events a second, above zero")
	durationFlag(flags, "delay", &delay)
	countFlag(flags, "count", &o.Count, math.MaxInt64)
	flags.Func("seed", "", func(text string) (err error) {
		o.Seed, err = strconv.ParseUint(text, 10, 64)
		if err != nil {
			return errors.New("use a whole number from 0 up, of at most 64 bits")
		}
		return nil
	})
	countFlag(flags, "visitors", &o.Visitors, generate.MaxVisitors)
	durationFlag(flags, "disorder", &o.Disorder)
	numberFlag(flags, "late", &o.Late, 0, 1, "a share from 0 to 1, such as 0.01")
	durationFlag(flags, "late-by", &o.LateBy)
	flags.Func("start", "", func(text string) error {
		t, ok := timetext.ParseTimestamp(text)
		o.Start = new(time.UnixMicro(t))
		if !ok {
			return errors.New("use a time such as 2026-03-01T10:00:00Z")
		}
		return nil
	})
	if err := parseOnlyFlags(flags, args); err != nil {
		return o, topic, err
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	o.Live = given["rate"] || given["delay"] || o.Count == 0
	if given["delay"] {
		o.Rate = 1 / delay.Seconds()
	}
	switch {
	case o.Kind != generate.Clickstream && o.Kind != generate.Counter:
		err = config.Errorf("--kind is %s or %s, and not %q", generate.Clickstream, generate.Counter, o.Kind)
	case given["rate"] && given["delay"]:
		err = config.Errorf("--rate and --delay both set the pace; give one")
	case given["topic"] && !config.IsTopicName(topic.Name):
		err = config.Errorf("--topic %q: use up to 249 letters, digits, dots, hyphens and underscores", topic.Name)
	case given["partitions"] && !given["topic"]:
		err = config.Errorf("--partitions needs --topic")
	case given["late-by"] && !given["late"]:
		err = config.Errorf("--late-by needs --late, the share of events that are late")
	case o.LateBy == 0:
		err = config.Errorf("--late-by must be above zero")
	case !o.Fits(timetext.LongestDuration):
		err = config.Errorf("a history of %d events would span over 100 years; raise --visitors, or give a --rate", o.Count)
	}
	return o, topic, err
}
