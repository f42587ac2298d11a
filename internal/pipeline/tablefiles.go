package pipeline

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/pipeline/tablefile"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// LoadTableFiles reads the tables that are files, and GEOIP_FILE, for a command that goes on to watch them. It waits
// for a file that is being written. room may be nil. Unless the context has ended, the error is a config.Error.
func (p *Pipeline) LoadTableFiles(
	ctx context.Context, room tablefile.Room, log *slog.Logger,
) (*tablefile.Files, error) {
	files := p.tableFiles(room, log)
	if err := files.ReadWhenQuiet(ctx); err != nil {
		return nil, cmp.Or(ctx.Err(), config.Errorf("%w", err))
	}
	return files, nil
}

// ReadTableFiles is LoadTableFiles for a command that takes the files as they are now.
func (p *Pipeline) ReadTableFiles(room tablefile.Room, log *slog.Logger) error {
	if err := p.tableFiles(room, log).Read(context.Background()); err != nil {
		return config.Errorf("%w", err)
	}
	return nil
}

func (p *Pipeline) tableFiles(room tablefile.Room, log *slog.Logger) *tablefile.Files {
	return tablefile.New(p.Job.Plan, tablefile.Options{
		QueryFile: p.Query.File,
		GeoIPFile: p.GeoIPFile,
		Zone:      p.Job.Input.Zone,
		Room:      room,
		Log:       log,
	})
}

// StandInForTopics fills each table that is a topic from a file, given the path for each topic's name. The error is a
// config.Error.
func (p *Pipeline) StandInForTopics(paths map[string]string, log *slog.Logger) error {
	joins := map[string][]*plan.Table{}
	for _, t := range p.Job.Plan.Tables {
		if !t.IsFile {
			joins[t.Name] = append(joins[t.Name], t)
		}
	}
	topics := slices.Sorted(maps.Keys(joins))
	if err := checkStandIns(topics, paths); err != nil {
		return err
	}

	for _, topic := range topics {
		formats, isListed := p.TableFormats[topic]
		if !isListed {
			formats = config.TableFormat{Value: p.Formats.Value.Format, Key: p.Formats.Key.Format}
		}
		standIn := tablefile.StandIn{
			Path:  paths[topic],
			Value: formats.Value,
			Key:   formats.Key,
			Times: p.Job.TimeFormat.Auto(),
			Log:   log,
		}
		if err := standIn.Load(joins[topic]); err != nil {
			return config.Errorf("%w", err)
		}
	}
	return nil
}

func checkStandIns(topics []string, paths map[string]string) error {
	var mistakes []error
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		if !slices.Contains(topics, name) {
			mistakes = append(mistakes, config.Errorf("--table %s: the query joins no topic of that name%s",
				name, suggest.Hint(name, topics)))
		}
	}
	for _, topic := range topics {
		if paths[topic] == "" {
			mistakes = append(mistakes, config.Errorf("the query joins the topic %s, and replay reads no topic: "+
				"add --table %[1]s=FILE", topic))
		}
	}
	return errors.Join(mistakes...)
}
