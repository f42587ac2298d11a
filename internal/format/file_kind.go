package format

import (
	"path"
	"strings"
)

// FileKind says which reader a file needs.
type FileKind uint8

// The kinds of files.
const (
	UnknownFile FileKind = iota
	CSVFile              // with any separator
	JSONFile
	AvroFile
	ParquetFile
)

// KindByEnding returns the kind that a file's name gives it. The ending of a compressed file comes after its kind's.
func KindByEnding(name string) FileKind {
	name = strings.ToLower(name)
	name = strings.TrimSuffix(name, ".gz")
	name = strings.TrimSuffix(name, ".zst")
	switch path.Ext(name) {
	case ".csv", ".tsv", ".tab":
		return CSVFile
	case ".json", ".jsonl", ".ndjson":
		return JSONFile
	case ".avro":
		return AvroFile
	case ".parquet":
		return ParquetFile
	}
	return UnknownFile
}

// DeclaresColumns reports whether a file of the kind says which columns it has before its rows.
func (k FileKind) DeclaresColumns() bool { return k == CSVFile || k == ParquetFile }

// PlaceUnit returns what the places of a file's rows count.
func (k FileKind) PlaceUnit() string {
	if k == AvroFile || k == ParquetFile {
		return "row"
	}
	return "line"
}
