package statestore_test

import (
	"errors"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestMetadataThatIsNoPointer(t *testing.T) {
	for metadata, isForeign := range map[string]bool{
		"":             true,
		"kgo-1234":     true,
		`3{"first":1}`: false,
		`1{"first":`:   false,
		`1{}`:          false,
	} {
		_, err := statestore.ParsePointer(metadata)
		if err == nil || errors.Is(err, statestore.ErrNoPointer) != isForeign {
			t.Errorf("%q gave %v", metadata, err)
		}
	}
}

func TestTheStatusOfAShuffledTaskKeepsItsSpelling(t *testing.T) {
	pointer, err := statestore.ParsePointer(`1{"first":1,"last":1,"chunks":1,"open":2,` +
		`"time":{"watermark":3,"earned":4},"idle":true,"horizon":{"close":5,"expire":6}}`)
	testbed.Must(t, err)
	want := task.Status{
		Open:    2,
		Time:    exchange.Time{Watermark: 3, EventWatermark: 4},
		Idle:    true,
		Horizon: operator.Horizon{Close: 5, Expire: 6},
	}
	if pointer.Status != want {
		t.Errorf("got %+v", pointer.Status)
	}
}

func TestWhichStoredIDsAreOfTheRunningQuery(t *testing.T) {
	running := statestore.NewPipelineID("sessions", fixtureJob(t).Plan)
	const (
		otherDigest    = "2:0123456789abcdef"
		releasedDigest = "0123456789abcdef" // as 6763c9c wrote them
	)
	for stored, want := range map[statestore.PipelineID]bool{
		{Output: "sessions", Plan: running.Plan}:   true,
		{Output: "other", Plan: running.Plan}:      true,
		{Output: "sessions", Plan: otherDigest}:    false,
		{Output: "other", Plan: otherDigest}:       false,
		{Output: "sessions", Plan: releasedDigest}: true,
		{Output: "other", Plan: releasedDigest}:    false,
	} {
		if got := stored.SameQuery(running); got != want {
			t.Errorf("%+v gave %t", stored, got)
		}
	}
}
