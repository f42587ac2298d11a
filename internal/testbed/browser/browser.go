// Package browser drives a headless Chromium for tests, over the DevTools protocol on a pipe.
package browser

import (
	"bufio"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// Page is one tab. Only the test's goroutine may use it.
type Page struct {
	t        *testing.T
	commands *os.File // the pipe to Chromium
	answers  *os.File // the pipe from Chromium
	reader   *bufio.Reader
	session  string
	lastID   int // of the commands sent

	// Requests has the URL of everything that the page has loaded.
	Requests []string
	// Errors has the page's exceptions, and what the browser has refused the page.
	Errors []string
}

// params are the parameters of a command, which differ from one method to the next.
type params map[string]any

// Open starts the Chromium that TEST_CHROMIUM names or the PATH has, or skips. The browser can reach
// only 127.0.0.1.
func Open(t *testing.T, url string) *Page {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("TEST_CHROMIUM"), "chromium"))
	if err != nil {
		t.Skip("needs Chromium")
	}

	p := &Page{t: t}
	p.start(program)
	var tab struct{ TargetID, SessionID string }
	p.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	p.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	p.session = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		p.call(domain+".enable", params{}, nil)
	}

	p.Resize(1280, 800)
	p.Visit(url)
	return p
}

func (p *Page) start(program string) {
	args := []string{
		"--headless",
		"--remote-debugging-pipe",
		"--user-data-dir=" + p.t.TempDir(),
		"--disable-gpu",
		"--disable-quic",
		"--no-first-run",
		"--hide-scrollbars",
		"--disable-background-networking",
		"--disable-component-update",
		"--disable-sync",
		"--disable-dev-shm-usage",
		"--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root otherwise.
	}

	childIn, commands, err := os.Pipe()
	testbed.Must(p.t, err)
	defer childIn.Close()
	answers, childOut, err := os.Pipe()
	testbed.Must(p.t, err)
	defer childOut.Close()
	p.commands = commands
	p.answers = answers
	p.reader = bufio.NewReader(answers)

	// Chromium exits when its pipe is closed. Waiting for the end of its log waits for its children too.
	var log testbed.Buffer
	cmd := exec.CommandContext(p.t.Context(), program, args...)
	cmd.ExtraFiles = []*os.File{childIn, childOut}
	cmd.Stderr = &log
	cmd.Cancel = p.commands.Close
	cmd.WaitDelay = testbed.Patience
	testbed.Must(p.t, cmd.Start())
	p.t.Cleanup(func() {
		_ = cmd.Wait()
		_ = p.answers.Close()
		if p.t.Failed() {
			p.t.Logf("the page had the errors %q, and Chromium logged:\n%s", p.Errors, &log)
		}
	})
}

// message is the answer to a command, or an event.
type message struct {
	ID     int
	Result json.RawMessage
	Error  json.RawMessage
	Method string
	Params struct {
		Request          struct{ URL string }
		Entry            struct{ Level, Text string }
		ExceptionDetails json.RawMessage
	}
}

// call sends a command and waits for its answer, which it decodes into result unless result is nil.
func (p *Page) call(method string, with params, result any) {
	p.t.Helper()
	p.send(method, with)

	answer := p.receive()
	for answer.ID != p.lastID {
		p.noteEvent(answer)
		answer = p.receive()
	}
	if answer.Error != nil {
		p.t.Fatalf("%s: %s", method, answer.Error)
	}
	if result != nil {
		testbed.Must(p.t, json.Unmarshal(answer.Result, result))
	}
}

// send writes a command, and sets the deadline for its answer. A zero byte ends each message.
func (p *Page) send(method string, with params) {
	p.t.Helper()
	p.lastID++
	command := map[string]any{"id": p.lastID, "method": method, "params": with}
	if p.session != "" {
		command["sessionId"] = p.session
	}

	text, err := json.Marshal(command)
	testbed.Must(p.t, err)
	_, err = p.commands.Write(append(text, 0))
	testbed.Must(p.t, err)
	testbed.Must(p.t, p.answers.SetReadDeadline(time.Now().Add(testbed.Patience)))
}

func (p *Page) receive() (m message) {
	p.t.Helper()
	text, err := p.reader.ReadBytes(0)
	testbed.Must(p.t, err)
	testbed.Must(p.t, json.Unmarshal(text[:len(text)-1], &m))
	return m
}

func (p *Page) noteEvent(m message) {
	switch m.Method {
	case "Network.requestWillBeSent":
		p.Requests = append(p.Requests, m.Params.Request.URL)
	case "Runtime.exceptionThrown":
		p.Errors = append(p.Errors, string(m.Params.ExceptionDetails))
	case "Log.entryAdded":
		if m.Params.Entry.Level == "error" {
			p.Errors = append(p.Errors, m.Params.Entry.Text)
		}
	}
}
