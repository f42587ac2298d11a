package notice_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
)

func newLog() (*notice.Log, *strings.Builder) {
	var text strings.Builder
	return notice.New(slog.New(slog.NewTextHandler(&text, nil))), &text
}

func origin() string { return "clicks/0" }

func TestEachReasonHasItsOwnLimit(t *testing.T) {
	log, text := newLog()
	for _, reason := range []record.Reason{record.Late, record.Late, record.BadTime, record.Late} {
		log.Rejected(record.Rejection{Reason: reason}, origin)
	}
	if strings.Count(text.String(), "reason=late") != 1 || strings.Count(text.String(), "reason=bad_time") != 1 {
		t.Errorf("the log has:\n%s", text)
	}
}

func TestEachPlaceholderIsNamedOnceInAnyCase(t *testing.T) {
	log, text := newLog()
	for _, key := range []string{"unknown", "UNKNOWN", "null"} {
		warning := record.Warning{Concern: record.PlaceholderKey, Subject: "advice", Value: value.String(key)}
		log.Warned(warning, &record.Record{}, origin)
	}
	if strings.Count(text.String(), "\n") != 2 || strings.Contains(text.String(), "UNKNOWN") {
		t.Errorf("the log has:\n%s", text)
	}
}

func TestMissingFieldsAreNamedOnceAfterAGrace(t *testing.T) {
	log, text := newLog()
	decoder := decode.NewDecoder(format.Input{}, []format.Field{{Path: format.Path{{Name: "prise"}}}})
	began := time.Unix(100, 0)
	var check notice.FieldCheck
	check.Run(log, decoder.SeenFields()) // too early to count

	_, _, _ = decoder.Decode(record.Partition{}, []record.Record{{Value: []byte(`{"price":1}`)}})
	check.NoteRecord(began)
	check.NoteRecord(began.Add(5 * time.Second))
	if check.Due(began.Add(9*time.Second)) || !check.Due(began.Add(10*time.Second)) {
		t.Error("the grace is not 10 s from the first record")
	}
	check.Run(log, decoder.SeenFields())
	check.Run(log, decoder.SeenFields())
	if strings.Count(text.String(), "field=prise records=1 did_you_mean=price") != 1 {
		t.Errorf("the log has:\n%s", text)
	}
}
