package tablefile

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/table"
)

// A file is read only once it has stayed the same for a while, since text has no mark of its end.
const (
	usualQuiet = time.Second
	// shrunkQuiet is for a file that has been written over, and is not yet as long as it was.
	shrunkQuiet = 10 * time.Second
	// writerQuiet is for a file that some process has open for writing. That process may never close the file.
	writerQuiet = time.Minute
	// maxUnrest is how long a file may go on changing before that counts as a problem.
	maxUnrest = 2 * time.Minute
)

// retryInterval is how often a file is read again after a failure that was not the fault of its content.
const retryInterval = 30 * time.Second

var (
	errChanging   = errors.New("it keeps changing; write a new version under another name, and then rename that")
	errNotRegular = errors.New("it is not a regular file")
)

// watched is one file, and what is known of its versions. Only status is for other goroutines.
type watched struct {
	name string // as the query or the settings write it
	what string // such as "the table", for a message
	path string
	load func(context.Context, *attempt) error

	options Options

	inUse     stamp // of the last good version
	tried     stamp // of the version that was read last, well or not
	retryAt   time.Time
	seen      stamp // at the last look
	seenSince time.Time
	// unrestSince is when a version was first seen that has not been tried, or zero if there is none.
	unrestSince time.Time

	mu      sync.Mutex
	readAt  time.Time // zero before the first good version
	problem error
}

func (w *watched) status() Status {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Status{Name: w.name, ReadAt: w.readAt, Problem: w.problem}
}

// isDue looks at the file, and reports whether it has a version to read now.
func (w *watched) isDue(now time.Time) bool {
	current := stampOf(w.path)
	if current != w.seen {
		w.seen = current
		w.seenSince = now
	}
	if current == w.tried {
		w.unrestSince = time.Time{}
		return !w.retryAt.IsZero() && !now.Before(w.retryAt)
	}

	if w.unrestSince.IsZero() {
		w.unrestSince = now
	}
	return w.isQuiet(now)
}

// isQuiet reports whether the version that was seen last has lasted long enough to be taken for whole.
func (w *watched) isQuiet(now time.Time) bool {
	quiet := now.Sub(w.seenSince)
	hasShrunk := w.seen.inode == w.inUse.inode && w.seen.size < w.inUse.size
	if quiet < usualQuiet || hasShrunk && quiet < shrunkQuiet {
		return false
	}
	return quiet >= writerQuiet || !w.seen.isRegular || !hasWriter(w.path)
}

func (w *watched) isRestless(now time.Time) bool {
	return !w.unrestSince.IsZero() && now.Sub(w.unrestSince) >= maxUnrest
}

// read reads the version that was seen last, and puts it in use if it is good. It returns errChanging if the file has
// had another version meanwhile.
func (w *watched) read(ctx context.Context, now time.Time) error {
	a := &attempt{room: w.options.Room, zone: w.options.Zone, isReload: !w.readAt.IsZero()}
	err := w.attempt(ctx, a)
	if !w.isUnchanged() {
		return w.explain(errChanging)
	}

	w.tried = w.seen
	w.unrestSince = time.Time{}
	w.retryAt = time.Time{}
	if mayPass(err) {
		w.retryAt = now.Add(retryInterval)
	}
	if err != nil {
		return w.explain(err)
	}

	for _, publish := range a.publishes {
		publish()
	}
	for i, warning := range a.warnings {
		if !slices.Contains(a.warnings[:i], warning) {
			w.options.Log.Warn(w.what + " " + w.path + ": " + warning)
		}
	}
	w.inUse = w.seen
	w.mu.Lock()
	defer w.mu.Unlock()
	w.readAt = now
	w.problem = nil
	return nil
}

func (w *watched) isUnchanged() bool { return stampOf(w.path) == w.seen }

func (w *watched) attempt(ctx context.Context, a *attempt) (err error) {
	if w.seen != (stamp{}) && !w.seen.isRegular {
		return errNotRegular // opening a pipe could wait for ever
	}
	a.file, err = os.Open(w.path)
	if err != nil {
		return err
	}
	defer a.file.Close()
	return w.load(ctx, a)
}

// mayPass reports whether an error could end while the file stays the same.
func mayPass(err error) bool {
	_, isOfMemory := errors.AsType[noRoomError](err)
	_, isOfDisk := errors.AsType[*fs.PathError](err)
	return isOfMemory || isOfDisk
}

// explain names the file in an error that does not already.
func (w *watched) explain(err error) error {
	_, isOfColumn := errors.AsType[*parse.Error](err)
	_, isOfKey := errors.AsType[*table.DuplicateError](err)
	if isOfColumn || isOfKey {
		return err
	}
	return explain(w.what, w.path, err)
}

// refresh reads the file again if that is due. It warns once of each version that cannot be used.
func (w *watched) refresh(ctx context.Context, now time.Time) {
	hadProblem := w.problem != nil
	var err error
	isNewVersion := false
	if w.isDue(now) {
		isNewVersion = w.seen != w.tried
		err = w.read(ctx, now)
		if err == nil {
			w.noteRead(hadProblem)
			return
		}
	}

	if err == nil || errors.Is(err, errChanging) {
		if !w.isRestless(now) {
			return
		}
		err = w.explain(errChanging)
		isNewVersion = false
	}
	if ctx.Err() != nil {
		return
	}

	w.mu.Lock()
	w.problem = err
	w.mu.Unlock()
	if isNewVersion || !hadProblem {
		w.options.Log.Warn("a file cannot be used, so its last good version stays in use",
			slog.String("file", w.path), slog.String("error", err.Error()))
	}
}

func (w *watched) noteRead(hadProblem bool) {
	message := "a file has changed, and its new version is in use"
	if hadProblem {
		message = "a file can be used again, and its new version is in use"
	}
	w.options.Log.Info(message, slog.String("file", w.path))
}
