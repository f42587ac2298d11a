// Package config reads the settings from environment variables, and validates them.
//
// The package owns the name, the default and the description of every setting. It makes no client and plans no
// query; package pipeline does that with a Config. It reads no files but those that hold secrets and certificates.
//
// Values are trimmed, and an empty variable counts as unset. A load reports every mistake at once, each with the
// setting's name and a fix, and it warns of unknown names. No message holds a secret.
//
// Loads may run concurrently. They can change the process's SESSIONIZER_ variables while they run, so a command
// must load its settings before it starts anything that could inherit them.
//
// A new setting takes a tagged field in its topic's struct. CONTRIBUTING.md has all the steps.
package config
