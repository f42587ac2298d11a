// Package retry sorts errors by what happens next, and repeats what may pass.
package retry

import (
	"context"
	"errors"
	"time"
)

type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// Fatal marks an error that trying again cannot mend. Fatal(nil) is nil.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatal{err}
}

// IsFatal reports whether Fatal marked err, or an error within it.
func IsFatal(err error) bool {
	_, ok := errors.AsType[fatal](err)
	return ok
}

const (
	firstPause   = 10 * time.Millisecond
	longestPause = time.Second
)

// Do calls try until it succeeds, fails fatally or ctx ends, with growing
// pauses. It passes the other failures to failed, unless that is nil. When ctx
// ends it returns the last failure that says more than that.
func Do(ctx context.Context, try func() error, failed func(error)) error {
	var last error
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := try()
		switch {
		case err == nil || IsFatal(err):
			return err
		case ctx.Err() != nil && last != nil:
			return last
		case ctx.Err() == nil && failed != nil:
			failed(err)
		}
		last = err
		if !Sleep(ctx, pause) {
			return last
		}
	}
}

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
