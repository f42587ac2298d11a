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
// # Adding a setting
//
//  1. Add a field to the struct of the setting's topic, such as timeSettings. Tag it with its full name
//     (envconfig), a description in whole sentences (desc), and either its default value (default) or a phrase for
//     what holds without it (unset). A link into the manual (see) is optional. Single quotes mark literal text.
//  2. Give the field a type that checks the value in its Decode method. The common types are in decoders.go. Return
//     an invalidValue if the message may quote the value, and any other error if the value could be a secret. For a
//     secret, use the type credential, add a second field whose name ends in _FILE, and call Report.secret.
//  3. Add a field to Config, and fill it in the topic's apply method. Checks that involve several settings go there
//     too. Checks that need the query's plan go in package pipeline.
//  4. Add the setting to helm/values.schema.json.
//  5. Run "go test ./internal/config -rewrite", which regenerates the tables of docs/settings.md. The help command
//     needs no change.
package config
