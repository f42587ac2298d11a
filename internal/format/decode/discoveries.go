package decode

// Discoveries counts what several decoders have found out about their fields. While the count stays the same, so do
// the fields and the suggestions of MissingFields, which costs far more.
func Discoveries(all ...*SeenFields) (count int) {
	for _, seen := range all {
		if seen.records == 0 {
			continue
		}
		count += 1 + len(seen.sampledPaths)
		for i, f := range seen.fields {
			if !seen.lacks(i) || f.IsInTable != nil && f.IsInTable() {
				count++
			}
		}
	}
	return count
}
