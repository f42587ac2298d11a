package querytest

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

// settings are all the settings of a script. The process's environment adds none.
type settings struct {
	environ []string
	lines   map[string]int // by name, without the prefix
}

func (s *settings) add(entries ...entry) error {
	var known []string
	for _, setting := range config.Settings() {
		known = append(known, setting.Name)
	}
	if s.lines == nil {
		s.lines = map[string]int{}
	}

	for _, e := range entries {
		name := strings.TrimPrefix(strings.ToUpper(normalKey(e.name)), config.Prefix)
		if !slices.Contains(known, name) {
			return findingAt(e.key.Line, "%.80q is not among the settings that `sessionizer help` lists%s",
				e.name, suggest.Hint(name, known))
		}
		if line, isSet := s.lines[name]; isSet {
			return findingAt(e.key.Line, "%s is set on line %d already", name, line)
		}
		text, err := settingText(e)
		if err != nil {
			return err
		}
		s.lines[name] = e.key.Line
		s.environ = append(s.environ, config.Prefix+name+"="+text)
	}
	return nil
}

// settingText returns a value as it is written, or a list of values with commas between them.
func settingText(e entry) (string, error) {
	items := itemsOf(e.value)
	if len(items) == 0 {
		return e.text()
	}
	var parts []string
	for _, item := range items {
		e.value = item
		part, err := e.text()
		if err != nil {
			return "", err
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ","), nil
}

// lineOf returns the line of the setting that a message is about, which is most likely the first that it names.
func (s *script) lineOf(message string) int {
	_, named, _ := strings.Cut(message, config.Prefix)
	rest := strings.TrimLeft(named, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")
	if line, isSet := s.settings.lines[strings.TrimSuffix(named, rest)]; isSet {
		return line
	}
	return s.queryLine()
}

func (s *script) queryLine() int {
	return max(s.settings.lines["QUERY"], s.settings.lines["QUERY_FILE"], s.line)
}

// load returns the script's pipeline, with its tables filled. It opens no connection.
func (s *script) load(log *slog.Logger) (*pipeline.Pipeline, error) {
	loaded, warnings, err := pipeline.Load(s.settings.environ)
	if err != nil {
		return nil, findingAt(s.lineOf(err.Error()), "%v", err)
	}
	for _, warning := range warnings {
		log.Warn(warning)
	}
	if err := s.standInForTopics(loaded, log); err != nil {
		return nil, err
	}
	if err := loaded.ReadTableFiles(nil, log); err != nil {
		return nil, findingAt(s.queryLine(), "%v", err)
	}
	return loaded, nil
}

func (s *script) standInForTopics(loaded *pipeline.Pipeline, log *slog.Logger) (err error) {
	var topics []string
	for _, t := range loaded.Job.Plan.Tables {
		if !t.IsFile {
			topics = append(topics, t.Name)
		}
	}

	paths := map[string]string{}
	for _, e := range s.tables {
		if !slices.Contains(topics, e.name) {
			return findingAt(e.key.Line, "the query joins no topic %.80q%s", e.name, suggest.Hint(e.name, topics))
		}
		if resolve(e.value).Kind == yaml.ScalarNode {
			paths[e.name], err = e.text()
		} else {
			paths[e.name], err = writeRows(e.value)
			defer os.RemoveAll(paths[e.name])
		}
		if err != nil {
			return err
		}
	}

	for _, topic := range topics {
		if paths[topic] == "" {
			return findingAt(s.queryLine(), "the query joins the topic %s, and a test reads no topic; "+
				"add \"tables: {%[1]s: FILE}\", or a list of rows in the file's place", topic)
		}
	}
	if err := loaded.StandInForTopics(paths, log); err != nil {
		return findingAt(s.tables[0].key.Line, "%v", err)
	}
	return nil
}

// writeRows writes a list of rows to a temporary file of JSON Lines, and returns its path.
func writeRows(rows *yaml.Node) (path string, err error) {
	var lines []byte
	for _, row := range itemsOf(rows) {
		lines, err = appendJSON(lines, row)
		if err != nil {
			return "", err
		}
		lines = append(lines, '\n')
	}

	file, err := os.CreateTemp("", "sessionizer-*.jsonl")
	if err != nil {
		return "", fmt.Errorf("the rows of a table need a temporary file: %w", err)
	}
	defer file.Close()
	_, err = file.Write(lines)
	return file.Name(), err
}
