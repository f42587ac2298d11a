package parse

import "strings"

// WithoutComments returns a query as it is written, less its comments and its empty lines. The query must be valid.
func WithoutComments(sql string) string {
	var kept strings.Builder
	tokens := lex(&Text{SQL: sql})
	for i, t := range tokens[:len(tokens)-1] {
		if i > 0 {
			kept.WriteString(spacing(sql[tokens[i-1].at.End:t.at.Start]))
		}
		kept.WriteString(sql[t.at.Start:t.at.End])
	}
	return kept.String()
}

// spacing returns the white space that stands for the text between two tokens.
func spacing(between string) string {
	if lineBreak := strings.LastIndexAny(between, "\r\n"); lineBreak >= 0 {
		line := between[lineBreak+1:]
		return "\n" + strings.TrimSuffix(line, strings.TrimLeft(line, " \t"))
	}
	if strings.TrimSpace(between) != "" {
		return " "
	}
	return between
}
