package retry_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
)

var errDown = errors.New("the server is down")

func TestTheFatalMarkSurvivesWrapping(t *testing.T) {
	err := fmt.Errorf("reading: %w", retry.Fatal(errDown))
	if !retry.IsFatal(err) || !errors.Is(err, errDown) {
		t.Errorf("%v has lost its mark or its cause", err)
	}
	if retry.IsFatal(errDown) || retry.Fatal(nil) != nil {
		t.Error("an unmarked error, or no error, is fatal")
	}
}

func TestPausesDoubleUpToASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pauses []int64
		failures := 0
		last := time.Now()
		try := func() error {
			pauses = append(pauses, time.Since(last).Milliseconds())
			last = time.Now()
			if len(pauses) < 10 {
				return errDown
			}
			return nil
		}

		if err := retry.Do(t.Context(), try, func(error) { failures++ }); err != nil {
			t.Fatal(err)
		}
		if want := []int64{0, 10, 20, 40, 80, 160, 320, 640, 1000, 1000}; !slices.Equal(pauses, want) {
			t.Errorf("the pauses were %v ms, want %v", pauses, want)
		}
		if failures != 9 {
			t.Errorf("%d failures were reported, want 9", failures)
		}
	})
}

func TestAFatalErrorIsNotRetried(t *testing.T) {
	tries := 0
	try := func() error {
		tries++
		return retry.Fatal(errDown)
	}

	err := retry.Do(t.Context(), try, func(error) { t.Error("a fatal error was reported as transient") })
	if !retry.IsFatal(err) || tries != 1 {
		t.Errorf("%d tries gave %v", tries, err)
	}
}

func TestAtTheEndOfTheContextTheLastRealFailureIsReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		tries := 0
		try := func() error {
			tries++
			if tries == 1 {
				return errDown
			}
			<-ctx.Done()
			return ctx.Err()
		}

		if err := retry.Do(ctx, try, nil); !errors.Is(err, errDown) {
			t.Errorf("after a failure, the error is %v", err)
		}
		if err := retry.Do(ctx, try, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("with no earlier failure, the error is %v", err)
		}
		if retry.Sleep(ctx, time.Hour) {
			t.Error("Sleep outlasted the context")
		}
	})
}
