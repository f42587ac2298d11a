package config_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestOnlyTheNamedChangesAreAccepted(t *testing.T) {
	all := []config.Change{config.ChangedAggregates, config.ChangedOutput, config.AddedPartitions, config.ChangedOffsets, config.LostRecords, config.NewTopic}
	for text, want := range map[string][]config.Change{
		"":                            nil,
		"aggregates":                  {config.ChangedAggregates},
		"New-Topic, offsets,offsets,": {config.ChangedOffsets, config.NewTopic},
		"aggregates,output,partitions,offsets,lost-records,new-topic": all,
	} {
		cfg, _, err := load("ACCEPT=" + text)
		testbed.Must(t, err)
		if got := slices.DeleteFunc(slices.Clone(all), func(c config.Change) bool { return !cfg.Accepts(c) }); !slices.Equal(got, want) {
			t.Errorf("%q accepts %v", text, got)
		}
	}
	_, _, err := load("ACCEPT=output,lost_records")
	testbed.Mentions(t, fmt.Sprint(err), "did you mean lost-records?")
}

func TestMemoryLimitsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]int64{
		"": config.ContainerMemory, "Off": config.UnlimitedMemory, "0": config.UnlimitedMemory,
		"64MiB": 64 << 20, "512Mi": 512 << 20, "1.5 GiB": 3 << 29, "2G": 2e9, "1073741824": 1 << 30,
	} {
		cfg, _, err := load("MEMORY_LIMIT=" + text)
		testbed.Must(t, err)
		if cfg.MemoryLimit != want {
			t.Errorf("%q gave %d, want %d", text, cfg.MemoryLimit, want)
		}
	}
}
