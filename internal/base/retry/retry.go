// Package retry separates transient errors from fatal ones, and repeats an operation while its errors are transient.
// Every error is transient unless the code that knows better marks it with Fatal.
package retry

import (
	"cmp"
	"context"
	"errors"
	"time"
)

type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// Fatal marks an error that trying again cannot mend. Fatal(nil) is nil.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{err}
}

// IsFatal reports whether Fatal marked err, or an error that err wraps.
func IsFatal(err error) bool {
	_, ok := errors.AsType[fatalError](err)
	return ok
}

const (
	minBackoff = 10 * time.Millisecond
	maxBackoff = time.Second
)

// Do calls try until it succeeds, its error is fatal, or ctx ends. The pause between tries doubles, up to a second.
// Each transient error goes to onFailure, unless that is nil. When ctx ends, Do returns the last error from before
// the end, if there is one, since a try that was cancelled says less about the cause.
func Do(ctx context.Context, try func() error, onFailure func(error)) error {
	var lastErr error
	for backoff := minBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := try()
		if err == nil || IsFatal(err) {
			return err
		}
		if ctx.Err() != nil {
			return cmp.Or(lastErr, err)
		}

		lastErr = err
		if onFailure != nil {
			onFailure(err)
		}
		if !Sleep(ctx, backoff) {
			return lastErr
		}
	}
}

// Sleep waits for a duration. It returns false if ctx ends first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
