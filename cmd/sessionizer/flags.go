package main

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/config"
)

// countFlag defines a flag for a whole number above zero.
func countFlag[T int | int32 | int64](flags *flag.FlagSet, name string, to *T, most T) {
	flags.Func(name, "", func(text string) error {
		n, err := strconv.ParseInt(text, 10, 64)
		switch {
		case err == nil && n > 0 && n <= int64(most):
			*to = T(n)
			return nil
		case int64(most) == math.MaxInt64:
			return errors.New("use a whole number above zero")
		}
		return fmt.Errorf("use a whole number from 1 to %d", most)
	})
}

// numberFlag defines a flag for a number within inclusive bounds, which wanted describes.
func numberFlag(flags *flag.FlagSet, name string, to *float64, least, most float64, wanted string) {
	flags.Func(name, "", func(text string) (err error) {
		*to, err = strconv.ParseFloat(text, 64)
		if err == nil && *to >= least && *to <= most {
			return nil
		}
		return errors.New("use " + wanted)
	})
}

// durationFlag defines a flag that reads as the settings do.
func durationFlag(flags *flag.FlagSet, name string, to *time.Duration) {
	flags.Func(name, "", func(text string) (err error) {
		*to, err = timetext.ParseDuration(text)
		return err
	})
}

// parseWithEnd is parseOnlyFlags for a command that also takes --until-end and --flush.
func parseWithEnd(flags *flag.FlagSet, args []string, untilEnd, flush *bool) error {
	flags.BoolVar(untilEnd, "until-end", false, "")
	flags.BoolVar(flush, "flush", false, "")
	err := parseOnlyFlags(flags, args)
	if err == nil && *flush && !*untilEnd {
		return config.Errorf("--flush closes the sessions at the end, so it needs --until-end")
	}
	return err
}
