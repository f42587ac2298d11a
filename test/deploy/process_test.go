package deploy

import (
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience only keeps a test that has failed from hanging.
const patience = 3 * time.Minute

// variables is an environment, by name.
type variables map[string]string

// with returns a copy that has more variables.
func (v variables) with(more variables) variables {
	all := variables{}
	maps.Copy(all, v)
	maps.Copy(all, more)
	return all
}

func (v variables) environ() []string {
	environ := []string{} // With nil, a process would inherit the test's variables.
	for name, value := range v {
		environ = append(environ, name+"="+value)
	}
	return environ
}

// process stands for a container. It has only the variables that it is given.
type process struct {
	t       *testing.T
	name    string
	env     variables
	command *exec.Cmd
	log     string // the file with its stdout and stderr
	ended   chan struct{}
}

func start(t *testing.T, name string, env variables, args ...string) *process {
	t.Helper()
	p := &process{
		t:     t,
		name:  name,
		env:   env,
		log:   filepath.Join(t.TempDir(), "log"),
		ended: make(chan struct{}),
	}
	log, err := os.Create(p.log)
	must(t, err)
	defer log.Close()

	p.command = exec.CommandContext(t.Context(), args[0], args[1:]...)
	p.command.Dir = t.TempDir()
	p.command.Env = env.environ()
	p.command.Stdout = log
	p.command.Stderr = log
	must(t, p.command.Start())

	go func() {
		defer close(p.ended)
		_ = p.command.Wait() // The method wait reads the status.
	}()
	t.Cleanup(func() { <-p.ended })
	return p
}

func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	must(p.t, err)
	return string(text)
}

// until waits for a condition, which must come while the process runs.
func (p *process) until(what string, condition func() bool) {
	p.t.Helper()
	deadline := time.After(patience)
	for !condition() {
		select {
		case <-p.ended:
			p.t.Fatalf("%s ended before %s:\n%s", p.name, what, p.output())
		case <-deadline:
			p.t.Fatalf("gave up waiting until %s %s:\n%s", p.name, what, p.output())
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// wait waits for the process to exit, and returns the exit status.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("%s does not end:\n%s", p.name, p.output())
	}
	return p.command.ProcessState.ExitCode()
}

// succeeds waits for the product to exit 0, with no warning of an unknown setting, and returns its output.
func (p *process) succeeds() string {
	p.t.Helper()
	status := p.wait()
	output := p.output()
	if status != 0 || strings.Contains(output, "is not a setting") {
		p.t.Fatalf("%s exited %d:\n%s", p.name, status, output)
	}
	return output
}

func (p *process) terminate() *process {
	p.t.Helper()
	if err := p.command.Process.Signal(syscall.SIGTERM); err != nil {
		p.t.Fatalf("%s: %v\n%s", p.name, err, p.output())
	}
	return p
}

// get returns the body, and whether the answer was 200.
func get(t *testing.T, address, path string) (string, bool) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+path, nil)
	must(t, err)
	client := http.Client{Timeout: patience}
	response, err := client.Do(request)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err == nil && response.StatusCode == http.StatusOK
}
