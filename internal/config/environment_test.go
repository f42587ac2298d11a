package config_test

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestNamesWithoutThePrefixDoNotCount(t *testing.T) {
	for _, setting := range config.Settings() {
		t.Setenv(setting.Name, "{wrong}")
	}

	cfg, warnings, err := config.Load(append(testbed.Environ(), "KEY=x", "TIME=x", "GROUP=x", "GAP=x"))
	testbed.Must(t, err)
	testbed.SameLines(t, warnings, nil)
	equal(t, "KEY", cfg.Query.Key, "")
	equal(t, "TIME", cfg.Timing.Expression, "")
	equal(t, "GROUP", cfg.Group, "sessionizer")
}

func TestOnlyTheGivenEnvironmentCounts(t *testing.T) {
	t.Setenv("SESSIONIZER_GROUP", "real")
	t.Setenv("SESSIONIZER_GAP", "wrong")

	equal(t, "GROUP", mustLoad(t).Group, "sessionizer")
	equal(t, "GROUP", mustLoad(t, "GROUP=given").Group, "given")
}

func TestALoadLeavesTheProcessEnvironmentAsItWas(t *testing.T) {
	t.Setenv("SESSIONIZER_GROUP", " padded ")
	t.Setenv("SESSIONIZER_KEY", "")
	t.Setenv("SESSIONIZER_GAP", "wrong")
	before := slices.Sorted(slices.Values(os.Environ()))

	for _, environ := range [][]string{before, nil, testbed.Environ("GAP=0", "START=latest", "STATE_TTL=x")} {
		config.Read(environ)
		testbed.SameLines(t, slices.Sorted(slices.Values(os.Environ())), before)
	}
}

func TestLoadingTheProcessOwnSettingsNeverChangesThem(t *testing.T) {
	t.Setenv("SESSIONIZER_GROUP", "real")
	environ := os.Environ()

	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 200 {
			config.Read(environ)
		}
	}()
	for {
		select {
		case <-done:
			return
		default:
		}
		if !slices.Equal(os.Environ(), environ) {
			<-done
			t.Fatal("another goroutine saw the environment change")
		}
	}
}

func TestConcurrentLoadsDoNotMix(t *testing.T) {
	var loads sync.WaitGroup
	for minutes := 1; minutes <= 8; minutes++ {
		loads.Go(func() {
			for range 50 {
				cfg, report := config.Read(testbed.Environ(fmt.Sprintf("GAP=%dm", minutes), "STATE_TTL=x"))
				equal(t, "GAP", cfg.Query.Gap, time.Duration(minutes)*time.Minute)
				equal(t, "whether STATE_TTL is rejected", report.IsRejected("STATE_TTL"), true)
			}
		})
	}
	loads.Wait()
}
