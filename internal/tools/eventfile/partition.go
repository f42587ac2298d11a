package eventfile

import (
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// nullPartition is what Hive, Spark, pyarrow and DuckDB write for NULL in a folder's name.
const nullPartition = "__HIVE_DEFAULT_PARTITION__"

// typePartitions turns a column into integers, if all its values are whole numbers, written in the plainest way.
func typePartitions(files []File) {
	isText := map[string]bool{}
	for _, f := range files {
		for _, column := range f.Partitions {
			if integerOf(column.Value).Kind == value.KindString {
				isText[column.Name] = true
			}
		}
	}

	for _, f := range files {
		for i, column := range f.Partitions {
			if !isText[column.Name] {
				f.Partitions[i].Value = integerOf(column.Value)
			}
		}
	}
}

// partitionsOf returns a column of text for each folder in a file's path that is named name=value. Of two folders
// with one name, the inner one counts.
func partitionsOf(path string) (columns []format.Constant) {
	for folder := range strings.SplitSeq(filepath.Dir(path), string(filepath.Separator)) {
		name, text, isPartition := strings.Cut(folder, "=")
		if !isPartition || name == "" {
			continue
		}

		column := format.Constant{Name: unescape(name).Text}
		if text != nullPartition {
			column.Value = unescape(text)
		}
		columns = slices.DeleteFunc(columns, func(outer format.Constant) bool { return outer.Name == column.Name })
		columns = append(columns, column)
	}
	return columns
}

// unescape undoes escapes such as %2F. Text with a percent sign that starts no escape stays as it is.
func unescape(text string) value.Value {
	if plain, err := url.PathUnescape(text); err == nil {
		text = plain
	}
	return value.FromUTF8(text)
}

// integerOf returns the integer that is written exactly as some text is, or else the value itself.
func integerOf(v value.Value) value.Value {
	number, err := strconv.ParseInt(v.Text, 10, 64)
	if err != nil || strconv.FormatInt(number, 10) != v.Text {
		return v
	}
	return value.Int(number)
}
