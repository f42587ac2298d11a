package config

import (
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// This file has the field types that several topics share. Each Decode method in the package implements
// envconfig.Decoder. It gets trimmed text that is not empty, and it may be called again on the same field.

// invalidValue is a decoder's error for text that is safe to show.
type invalidValue struct {
	text   string // the value, or the part of it that is wrong
	advice string
}

func invalid(text, advice string) error { return invalidValue{text: text, advice: advice} }

func (e invalidValue) Error() string { return e.advice }

// duration is a duration of zero or more, such as 500ms or 7d.
type duration time.Duration

func (d *duration) Decode(text string) error {
	parsed, err := timetext.ParseDuration(text)
	if err != nil {
		return invalid(text, err.Error())
	}
	*d = duration(parsed)
	return nil
}

// positiveDuration is a duration above zero.
type positiveDuration time.Duration

func (d *positiveDuration) Decode(text string) error {
	if err := (*duration)(d).Decode(text); err != nil {
		return err
	}
	if *d == 0 {
		return invalid(text, "it must be above zero")
	}
	return nil
}

// boolean is true, on or 1, or else false, off or 0.
type boolean bool

func (b *boolean) Decode(text string) error {
	var word string
	err := choose(&word, text, "true", "false", "on", "off", "1", "0")
	*b = word == "true" || word == "on" || word == "1"
	return err
}

// list holds the distinct items between commas, trimmed and sorted.
type list []string

func (l *list) Decode(text string) error {
	*l = splitList(text)
	return nil
}

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	slices.Sort(items)
	return slices.Compact(items)
}

// choose stores the choice that text names, in any case. Otherwise its error lists the choices.
func choose[T ~string](chosen *T, text string, choices ...T) error {
	var names []string
	for _, choice := range choices {
		if strings.EqualFold(text, string(choice)) {
			*chosen = choice
			return nil
		}
		names = append(names, string(choice))
	}
	return invalid(text, "use one of "+strings.Join(names, ", ")+suggest.Hint(text, names))
}

// parseSize reads a number of bytes, such as 4MiB, and reports whether it is within the inclusive bounds.
func parseSize(text string, least, most uint64) (bytes int64, ok bool) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < least || size > most {
		return 0, false
	}
	return int64(size), true
}

func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}
