//go:build linux

package rig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

// Build compiles one of this module's commands, such as cmd/sessionizer.
func Build(ctx context.Context, command, binary string) error {
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/sessionizer/sessionizer/"+command)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w\n%s", err, out)
	}
	return nil
}

// Environ turns settings of the form NAME=value into sessionizer's environment variables.
func Environ(settings ...string) (environ []string) {
	for _, setting := range settings {
		environ = append(environ, "SESSIONIZER_"+setting)
	}
	return environ
}

// Usage is what a process took.
type Usage struct {
	CPU       time.Duration // user and system
	Wall      time.Duration
	PeakBytes int64 // resident
}

// Execute runs a command to its end. An error includes the command's standard error.
func Execute(command *exec.Cmd) (u Usage, err error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	began := time.Now()
	if err := command.Start(); err != nil {
		return u, err
	}
	exited := make(chan error)
	go func() { exited <- command.Wait() }()

	// The peak that wait reports would include this process's own peak from before exec, so poll instead.
	for {
		select {
		case <-time.After(10 * time.Millisecond):
			u.PeakBytes = max(u.PeakBytes, PeakResident(command.Process.Pid))
		case err := <-exited:
			if err != nil {
				return u, fmt.Errorf("%w\n%s", err, &stderr)
			}
			u.CPU = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
			u.Wall = time.Since(began)
			return u, nil
		}
	}
}

// PeakResident returns a process's peak resident bytes so far, or 0 once it has gone.
func PeakResident(pid int) int64 {
	var kib int64
	_, _ = fmt.Sscan(ProcField(fmt.Sprintf("/proc/%d/status", pid), "VmHWM"), &kib)
	return kib << 10
}

// ProcField returns the first value of that name in a file of "name: value" lines, or "".
func ProcField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range bytes.Lines(text) {
		key, value, _ := bytes.Cut(line, []byte(":"))
		if string(bytes.TrimSpace(key)) == name {
			return string(bytes.TrimSpace(value))
		}
	}
	return ""
}

// CPU returns a running process's user and system time so far, or 0 once it has gone.
func CPU(pid int) time.Duration {
	// This is the id that clock_getcpuclockid returns. /proc would count only hundredths of a second.
	clock := ^pid<<3 | 2
	var t unix.Timespec
	_ = unix.ClockGettime(int32(clock), &t)
	return time.Duration(t.Nano())
}
