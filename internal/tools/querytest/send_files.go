package querytest

import (
	"errors"
	"io"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
	"github.com/sessionizer/sessionizer/internal/format/rowfile"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
)

// sendFiles sends the events of a file, or of the files in a folder, in the order in which they are written.
func (s *sendStep) sendFiles(r *scriptRun) error {
	if plan := r.driver.job.Plan; plan.TimedByRecord() || plan.KeyedByRecordKey() {
		return findingAt(s.line, "files have no Kafka key or timestamp; name the fields in the query, "+
			"or in the settings key and time")
	}
	files, err := eventfile.Find([]string{s.path}, strings.NewReader(""), func(message string) { r.note(s.line, message) })
	if err != nil {
		return findingAt(s.line, "%v", err)
	}

	sentBefore := len(r.origins) + len(r.unchecked[rejectedOutlet])
	for _, file := range files {
		sender := fileSender{scriptRun: r, file: file}
		err := sender.send()
		if errors.Is(err, errStopped) {
			return err
		}
		if !errors.Is(err, io.EOF) && !errors.Is(err, rowfile.ErrEmpty) {
			return findingAt(s.line, "cannot send %s: %v", file.Name, recordfile.ExplainError(err))
		}
	}
	if len(r.origins)+len(r.unchecked[rejectedOutlet]) == sentBefore {
		return findingAt(s.line, "%s has no events", s.path)
	}
	return r.checkStop(r.driver.settle())
}

// fileSender reads one file as replay does. Its methods return io.EOF once they have sent all of it.
type fileSender struct {
	*scriptRun
	file eventfile.File
}

func (f fileSender) send() error {
	source, err := f.file.Open()
	if err != nil {
		return err
	}
	defer source.Close()

	job := f.driver.job
	identified, err := f.file.Identify(source, job.Input, job.Plan.Fields)
	if err != nil {
		return err
	}
	f.fileBatch = format.FileBatch{Constants: f.file.Partitions}
	if input, isByColumns := eventfile.ColumnInput(identified, job.Input); isByColumns {
		return f.sendColumns(identified, input)
	}
	return f.sendRecords(identified.Stream)
}

func (f fileSender) sendRecords(stream io.Reader) error {
	reader, input, err := recordfile.Open(stream, f.driver.job.Input)
	input.File = &f.fileBatch
	for err == nil {
		readErr := reader.Read(func(content []byte, line int64) { f.queueAt(line, content) })
		err = f.sendQueued(input)
		if err == nil {
			err = f.passRejected(readErr)
		}
	}
	return err
}

func (f fileSender) sendColumns(file *rowfile.File, input format.Input) error {
	input.File = &f.fileBatch
	fields, err := decode.OpenFileFields(f.driver.job.Plan.Fields, func(paths []format.Path) (format.RowReader, error) {
		return file.Rows(paths, input.Zone, func(message string) { f.note(f.line, f.file.Name+": "+message) })
	})
	for err == nil {
		f.fileBatch.FirstOffset = int64(len(f.origins))
		rows, readErr := fields.Read(&f.fileBatch)
		for i, place := range rows.Places {
			text := ""
			if i < rows.Texts.Len() {
				text = rows.Texts.Text(i)
			}
			f.queueAt(place, []byte(text))
		}
		err = f.sendQueued(input)
		if err == nil {
			err = f.passRejected(readErr)
		}
	}
	return err
}

// passRejected takes a reader's error. If that is about one record, it rejects the record, so that reading can go on.
func (f fileSender) passRejected(err error) error {
	rejected, isRejected := errors.AsType[*recordfile.RejectedRecord](eventfile.RejectBadRow(err))
	if !isRejected {
		return err
	}

	from := origin{line: f.line, file: f.file.Name, place: rejected.Line}
	if f.driver.job.BadData == engine.Fail {
		return f.stop(rejected.Why, from)
	}
	f.reject(rejected.Text, rejected.Why, from)
	if rejected.CopyTo != nil {
		return rejected.CopyTo(io.Discard)
	}
	return nil
}

// queueAt queues a copy of a record's value, given its line or its number.
func (f fileSender) queueAt(place int64, content []byte) {
	rec := record.Record{Value: append([]byte{}, content...), Time: record.NoTime}
	f.queue(rec, origin{line: f.line, file: f.file.Name, place: place})
}
