//go:build !linux

package tablefile

// hasWriter reports whether some process is known to have a file open for writing. Only Linux tells.
func hasWriter(string) bool { return false }
