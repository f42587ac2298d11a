package service_test

import (
	"io"
	"log/slog"
	"testing"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/rescale"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func rescaleTo(b *testbed.Bed, partitions int32, settings ...string) {
	b.T.Helper()
	pipe, _, err := pipeline.Load(b.Environ(settings...))
	testbed.Must(b.T, err)
	options := rescale.Options{Partitions: partitions, Progress: io.Discard, Logger: slog.New(slog.DiscardHandler)}
	testbed.Must(b.T, rescale.Run(b.T.Context(), pipe, options))
}

func TestTransitionsAndRescalesFollowEachOther(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		other := otherTopic(b, "-a")
		both := reading(b.Input, other)
		b.Produce(at("ada", 0))
		produceTo(b, other, 0, at("ada", 0))
		start(b, untilEnd).finish()

		rescaleTo(b, 3)
		start(b, untilEnd, both, acceptTopics).finish()
		start(b, untilEnd, acceptTopics).finish()
		rescaleTo(b, 1) // which leaves partitions of the journal spare
		produceTo(b, other, 0, at("ada", 0))
		start(b, flush, both, acceptTopics).finish()

		b.Produce(at("bo", 0))
		start(b, flush, both, twoShuffles).finish()
		rescaleTo(b, 2, both, twoShuffles)
		b.Produce(at("cy", 0))
		start(b, flush, both).finish()
		testbed.SameLines(t, sessions(b), []string{"1:1", "ada:3", "cy:1"})
	})
}
