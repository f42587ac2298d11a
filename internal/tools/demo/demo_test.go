package demo

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestOnlyTheStatusPagesSettingsComeFromTheUser(t *testing.T) {
	userEnviron := []string{
		"SESSIONIZER_HTTP_ADDR=127.0.0.1:9000",
		"SESSIONIZER_STATUS_SESSIONS= ",
		"SESSIONIZER_OUTPUT_TOPIC=production",
	}
	cfg, _, err := pipeline.Load(environ("127.0.0.1:1", "127.0.0.1:2", userEnviron))
	testbed.Must(t, err)

	if cfg.Telemetry.HTTPAddr != "127.0.0.1:9000" || !cfg.Telemetry.ShowSessions {
		t.Errorf("the status page has %+v", cfg.Telemetry)
	}
	if cfg.OutputTopic != outputTopic {
		t.Errorf("the output goes to %s", cfg.OutputTopic)
	}
}
