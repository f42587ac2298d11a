package config

import "log/slog"

// telemetrySettings say how the service can be watched.
type telemetrySettings struct {
	HTTPAddr       listenAddress `envconfig:"SESSIONIZER_HTTP_ADDR" default:"127.0.0.1:8080" desc:"The address at which the status page, '/metrics', '/healthz' and '/readyz' are served. The image and the Helm chart set ':8080'." see:"[monitoring](operating.md#monitoring)"`
	StatusSessions boolean       `envconfig:"SESSIONIZER_STATUS_SESSIONS" default:"false" desc:"Whether the status page shows recent sessions and looks up keys, for everyone who can reach the page." see:"[sessions on the status page](operating.md#sessions)"`
	Pprof          boolean       `envconfig:"SESSIONIZER_PPROF" default:"false" desc:"Whether Go's profiles are served under '/debug/pprof/'."`
	LogFormat      LogFormat     `envconfig:"SESSIONIZER_LOG_FORMAT" default:"auto" desc:"The format of the log: 'auto', 'json', or 'text' for 'key=value' pairs. With 'auto', the service writes JSON unless stderr is a terminal." see:"[logs](operating.md#logs)"`
	LogLevel       logLevel      `envconfig:"SESSIONIZER_LOG_LEVEL" default:"info" desc:"The lowest level that is logged: 'debug', 'info', 'warn' or 'error'."`
}

// Telemetry holds the settings of the log and the HTTP server.
type Telemetry struct {
	HTTPAddr     string
	LogFormat    LogFormat
	LogLevel     slog.Level
	Pprof        bool
	ShowSessions bool // whether the status page may show the content of events
}

func (s *telemetrySettings) apply(cfg *Config) {
	cfg.Telemetry = Telemetry{
		HTTPAddr:     string(s.HTTPAddr),
		LogFormat:    s.LogFormat,
		LogLevel:     slog.Level(s.LogLevel),
		Pprof:        bool(s.Pprof),
		ShowSessions: bool(s.StatusSessions),
	}
}

// listenAddress is host:port, where the host may be empty.
type listenAddress string

func (a *listenAddress) Decode(text string) error {
	if !isHostPort(text) {
		return invalid(text, "use host:port, such as 127.0.0.1:8080 or :8080")
	}
	*a = listenAddress(text)
	return nil
}

// LogFormat says how the log's lines are written.
type LogFormat string

// The values of LOG_FORMAT.
const (
	LogAuto LogFormat = "auto"
	LogJSON LogFormat = "json"
	LogText LogFormat = "text"
)

// Decode implements envconfig.Decoder.
func (f *LogFormat) Decode(text string) error { return choose(f, text, LogAuto, LogJSON, LogText) }

// logLevel is one of the four levels that slog names.
type logLevel slog.Level

func (l *logLevel) Decode(text string) error {
	var name string
	if err := choose(&name, text, "debug", "info", "warn", "error"); err != nil {
		return err
	}
	return (*slog.Level)(l).UnmarshalText([]byte(name))
}
