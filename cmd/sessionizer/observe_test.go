//go:build unix

package main

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func statusOf(t *testing.T, url string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testbed.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestHealthcheckAndProfiles(t *testing.T) {
	t.Parallel()
	for pprof, want := range map[string]int{"": http.StatusNotFound, "true": http.StatusOK} {
		b := testbed.Embedded(t)
		b.CreateTopic(b.Input, 1, nil)
		service := spawn(t, b.Environ("PPROF="+pprof), "run").awaitTask()
		address := service.httpAddr()
		_, port, _ := net.SplitHostPort(address)
		testbed.Eventually(t, "the service is ready", func() bool {
			return invoke([]string{"HTTP_ADDR=" + address}, "", "healthcheck", "--ready").status == exitDone
		})

		for _, listening := range []string{address, ":" + port, "0.0.0.0:" + port} {
			// healthcheck opens no file, so a query file that has changed under the service does not fail it.
			got := invoke([]string{"HTTP_ADDR=" + listening, "QUERY_FILE=absent.sql"}, "", "healthcheck")
			if got != (outcome{status: exitDone, stdout: "ok\n"}) {
				t.Errorf("at %s: %+v", listening, got)
			}
		}

		for _, path := range []string{"", "heap", "goroutine?debug=2"} {
			if got := statusOf(t, "http://"+address+"/debug/pprof/"+path); got != want {
				t.Errorf("with PPROF=%s, %s answers %d", pprof, path, got)
			}
		}
		service.terminate()
	}
}

func TestHealthcheckSaysWhyItFails(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			panic(http.ErrAbortHandler)
		}
		http.Error(w, "restoring state", http.StatusServiceUnavailable)
	}))
	defer server.Close()
	settings := []string{"HTTP_ADDR=" + server.Listener.Addr().String()}

	for args, says := range map[string]string{
		"healthcheck":         "no answer from the service",
		"healthcheck --ready": "answers 503: restoring state",
	} {
		got := invoke(settings, "", strings.Fields(args)...)
		if got.status != exitFailed || !strings.Contains(got.stderr, says) {
			t.Errorf("%s: %+v", args, got)
		}
	}
}

func TestTheServiceLogsJSONToItsLastLine(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	b.Produce(kgo.KeyStringRecord("a", "{}"), kgo.KeyStringRecord("a", "oops"))
	run := func(more ...string) string {
		var log testbed.Buffer
		p := &process{
			environ: b.Environ(append(more, "BAD_DATA=fail", "GAPP=1m")...),
			stdout:  &log,
			stderr:  &log,
		}
		if status := p.main([]string{"run"}); status != exitFailed {
			t.Fatalf("status %d: %s", status, &log)
		}
		return log.String()
	}

	levels := map[string]bool{}
	last := ""
	for line := range strings.Lines(run("LOG_LEVEL=debug")) {
		var record struct{ Level, Error string }
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Errorf("%v: %s", err, line)
		}
		levels[record.Level] = true
		last = record.Level + " " + record.Error
	}
	if len(levels) != 4 || !strings.HasPrefix(last, "ERROR ") || !strings.Contains(last, "offset 1") {
		t.Errorf("the levels are %v, and the last is %s", levels, last)
	}

	text := run("LOG_FORMAT=text", "LOG_LEVEL=warn")
	testbed.Mentions(t, text, `level=WARN msg="SESSIONIZER_GAPP is not`, "\nsessionizer: ")
	if strings.Contains(text, "INFO") {
		t.Error(text)
	}
}
