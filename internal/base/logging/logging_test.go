package logging_test

import (
	"encoding/json"
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/logging"
)

// hostile has text that could forge a line of the log, or steer a terminal.
const hostile = "a\nlevel=ERROR \x1b[2J \\x1b[2J \u009b2J \x7f\u202e\"}"

func TestJSONKeepsTextWholeOnOneLine(t *testing.T) {
	var out strings.Builder
	logger := logging.JSON(&out, slog.LevelInfo)
	logger.Debug("hidden")
	logger.Warn("bad record", "detail", hostile, "error", errors.New("no"), "took", 1500*time.Millisecond)

	type logLine struct {
		Time, Level, Msg, Detail, Error string
		Took                            float64
	}
	var line logLine
	if err := json.Unmarshal([]byte(out.String()), &line); err != nil || strings.Count(out.String(), "\n") != 1 {
		t.Fatalf("%v: %s", err, &out)
	}

	if !strings.HasSuffix(line.Time, "Z") {
		t.Errorf("the time %s is not in UTC", line.Time)
	}
	want := logLine{
		Time:   line.Time,
		Level:  "WARN",
		Msg:    "bad record",
		Detail: hostile,
		Error:  "no",
		Took:   1.5,
	}
	if line != want {
		t.Errorf("got %+v, want %+v", line, want)
	}
}

func TestReadableLines(t *testing.T) {
	var out strings.Builder
	logger := logging.Readable(&out, slog.LevelInfo, false)
	logger.Debug("hidden")
	logger.Info("committed and stopped")
	logger.With("more", 2).Warn("bad record", "origin", "clicks/0, offset 7")

	want := `^\d\d:\d\d:\d\d INFO  committed and stopped\n` +
		`\d\d:\d\d:\d\d WARN  bad record  more=2 origin="clicks/0, offset 7"\n$`
	if !regexp.MustCompile(want).MatchString(out.String()) {
		t.Error(out.String())
	}
}

func TestEventsCannotSteerTheTerminal(t *testing.T) {
	var out strings.Builder
	logger := logging.Readable(&out, slog.LevelInfo, true)
	logger.Warn(hostile, "detail", hostile, "error", errors.New(hostile), "bare", "\x7f")

	plain := regexp.MustCompile("\x1b\\[(0|2|33)m").ReplaceAllString(out.String(), "")
	if plain == out.String() || strings.ContainsAny(strings.TrimSuffix(plain, "\n"), "\n\x1b\u009b\x7f\u202e") {
		t.Errorf("%q", out.String())
	}
}
