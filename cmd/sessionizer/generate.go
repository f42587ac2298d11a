package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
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
		if err := p.configureTopic(&topic, logger); err != nil {
			return err
		}
		sink, err = topic.Open(ctx)
		if err != nil && ctx.Err() != nil {
			return nil // asked to stop before anything was written
		}
		if err != nil {
			return err
		}
	}

	summary, err := generate.Run(ctx, options, sink)
	if out.closed {
		return nil // the reader has had enough, as head does
	}
	if err != nil {
		return err
	}

	if summary.Last.After(time.Now().Add(time.Second)) {
		logger.Warn("events are ahead of the clock; use an earlier --start, or none")
	}
	fmt.Fprintln(p.stderr, summary)
	return nil
}

// configureTopic completes a topic from the Kafka settings in the environment.
func (p *process) configureTopic(topic *generate.Topic, logger *slog.Logger) error {
	dialer, warnings, err := config.LoadKafka(p.environ)
	for _, warning := range warnings {
		logger.Warn(warning)
	}
	if err != nil {
		return err
	}

	topic.Dialer = dialer
	topic.OutageTimeout = 30 * time.Second
	topic.Logger = logger
	return nil
}

// generateFlags reads the flags of generate. The topic has no name if the events go to stdout.
func generateFlags(args []string) (generate.Options, generate.Topic, error) {
	options := generate.Options{Seed: uint64(rand.Uint32()), Rate: 10, LateBy: time.Hour}
	var topic generate.Topic
	var delay time.Duration

	flags := flag.NewFlagSet("generate", flag.ContinueOnError)
	flags.StringVar(&topic.Name, "topic", "", "")
	countFlag(flags, "partitions", &topic.Partitions, 10_000)
	flags.StringVar((*string)(&options.Kind), "kind", string(generate.Clickstream), "")
	numberFlag(flags, "rate", &options.Rate, 1e-9, math.MaxFloat64, "a number of events a second, above zero")
	durationFlag(flags, "delay", &delay)
	countFlag(flags, "count", &options.Count, math.MaxInt64)
	countFlag(flags, "visitors", &options.Visitors, generate.MaxVisitors)
	durationFlag(flags, "disorder", &options.Disorder)
	numberFlag(flags, "late", &options.Late, 0, 1, "a share from 0 to 1, such as 0.01")
	durationFlag(flags, "late-by", &options.LateBy)
	flags.Func("seed", "", func(text string) error {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return errors.New("use a whole number from 0 up, of at most 64 bits")
		}
		options.Seed = seed
		return nil
	})
	flags.Func("start", "", func(text string) error {
		micros, ok := timetext.ParseTimestamp(text)
		if !ok {
			return errors.New("use a time such as 2026-03-01T10:00:00Z")
		}
		options.Start = new(time.UnixMicro(micros))
		return nil
	})
	if err := parseOnlyFlags(flags, args); err != nil {
		return options, topic, err
	}

	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	options.Live = given["rate"] || given["delay"] || options.Count == 0
	if given["delay"] {
		options.Rate = 1 / delay.Seconds()
	}
	return options, topic, checkGenerateFlags(options, topic.Name, given)
}

func checkGenerateFlags(options generate.Options, topic string, given map[string]bool) error {
	switch {
	case !slices.Contains(generate.Kinds, options.Kind):
		return config.Errorf("--kind is clickstream, journeys or counter, and not %q", options.Kind)
	case given["rate"] && given["delay"]:
		return config.Errorf("--rate and --delay both set the pace; give one")
	case given["topic"] && !config.IsTopicName(topic):
		return config.Errorf("--topic %q: use up to 249 letters, digits, dots, hyphens and underscores", topic)
	case given["partitions"] && !given["topic"]:
		return config.Errorf("--partitions needs --topic")
	case given["late-by"] && !given["late"]:
		return config.Errorf("--late-by needs --late, the share of events that are late")
	case options.LateBy == 0:
		return config.Errorf("--late-by must be above zero")
	case !options.Fits(timetext.LongestDuration):
		return config.Errorf("a history of %d events would span over 100 years; raise --visitors, or give a --rate",
			options.Count)
	}
	return nil
}
