package status

import (
	"bytes"
	"encoding/json"
	"strings"
)

// columnReport is one member of a result.
type columnReport struct {
	Name string `json:"name"`
	// Value is JSON as text, because a browser would round its long integers. The last value may be truncated.
	Value string `json:"value"`
}

// columnsOf splits a JSON object, which may be truncated, into its members in their order.
func columnsOf(object string) []columnReport {
	columns := []columnReport{}
	decoder := json.NewDecoder(strings.NewReader(object))
	_, _ = decoder.Token() // the opening brace
	for decoder.More() {
		token, _ := decoder.Token()
		name, isName := token.(string)
		if !isName {
			return append(columns, columnReport{Name: ellipsis, Value: ellipsis})
		}

		rest := strings.TrimPrefix(object[decoder.InputOffset():], ":")
		var member json.RawMessage
		if decoder.Decode(&member) != nil || rest == string(member)+ellipsis {
			return append(columns, columnReport{Name: name, Value: rest})
		}
		columns = append(columns, columnReport{Name: name, Value: string(member)})
	}
	return columns
}

// heldColumns is columnsOf for the object of an engine.KeyState. It leaves out a leading _key, which may be so long
// that no room would be left for the other members.
func heldColumns(object []byte) []columnReport {
	rest, hasKey := bytes.CutPrefix(object, []byte(`{"_key":`))
	if !hasKey {
		return columnsOf(truncate(object, maxResultBytes))
	}
	decoder := json.NewDecoder(bytes.NewReader(rest))
	_, _ = decoder.Token() // the key
	members := rest[decoder.InputOffset()+int64(len(",")):]
	return columnsOf("{" + truncate(members, maxResultBytes))
}
