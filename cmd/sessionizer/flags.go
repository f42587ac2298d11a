package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/config"
)

// parseFlags parses a command's flags, and returns the other arguments, which may stand among the flags.
func parseFlags(flags *flag.FlagSet, args []string) (others []string, err error) {
	flags.SetOutput(io.Discard)
	for {
		if err := flags.Parse(args); err != nil {
			return nil, config.Errorf("%s: %w; `sessionizer help` lists the flags", flags.Name(), err)
		}

		// Parse stops at the first argument that is not a flag, and after "--".
		parsed := len(args) - flags.NArg()
		sawTerminator := parsed > 0 && args[parsed-1] == "--"
		if flags.NArg() == 0 || sawTerminator {
			return append(others, flags.Args()...), nil
		}
		others = append(others, flags.Arg(0))
		args = flags.Args()[1:]
	}
}

// parseOnlyFlags is parseFlags for a command that takes no other arguments.
func parseOnlyFlags(flags *flag.FlagSet, args []string) error {
	others, err := parseFlags(flags, args)
	if err != nil {
		return err
	}
	if len(others) > 0 {
		return config.Errorf("%s takes no argument %q; settings are environment variables, "+
			"which `sessionizer help` lists", flags.Name(), others[0])
	}
	return nil
}

// parseWithEnd is parseOnlyFlags for a command that also takes --until-end and --flush.
func parseWithEnd(flags *flag.FlagSet, args []string, untilEnd, flush *bool) error {
	flags.BoolVar(untilEnd, "until-end", false, "")
	flags.BoolVar(flush, "flush", false, "")
	if err := parseOnlyFlags(flags, args); err != nil {
		return err
	}
	if *flush && !*untilEnd {
		return config.Errorf("--flush closes the sessions at the end, so it needs --until-end")
	}
	return nil
}

// countFlag defines a flag for a whole number from 1 to most.
func countFlag[T int | int32 | int64](flags *flag.FlagSet, name string, to *T, most T) {
	advice := fmt.Errorf("use a whole number from 1 to %d", most)
	if int64(most) == math.MaxInt64 {
		advice = errors.New("use a whole number above zero")
	}

	flags.Func(name, "", func(text string) error {
		count, err := strconv.ParseInt(text, 10, 64)
		if err != nil || count < 1 || count > int64(most) {
			return advice
		}
		*to = T(count)
		return nil
	})
}

// numberFlag defines a flag for a number within inclusive bounds. The phrase wanted describes them to the user.
func numberFlag(flags *flag.FlagSet, name string, to *float64, least, most float64, wanted string) {
	flags.Func(name, "", func(text string) error {
		number, err := strconv.ParseFloat(text, 64)
		isInRange := number >= least && number <= most // false for NaN
		if err != nil || !isInRange {
			return errors.New("use " + wanted)
		}
		*to = number
		return nil
	})
}

// durationFlag defines a flag for a duration, written as in the settings.
func durationFlag(flags *flag.FlagSet, name string, to *time.Duration) {
	flags.Func(name, "", func(text string) (err error) {
		*to, err = timetext.ParseDuration(text)
		return err
	})
}
