package host

import (
	"embed"
	"strings"

	"github.com/fleetplan/fleetplan/internal/shell"
)

//go:embed sh/*.sh
var scripts embed.FS

// Prelude defines the shell functions that requests call. Each new shell must get it once.
// It keeps some as text too, in fp_library, to hand to the shells that it detaches.
var Prelude = "fp_library=" + shell.Quote(load("core")+load("attempt")+load("command")) + "\n" +
	"eval \"$fp_library\"\n" + load("ledger") + fileFunctions

// Functions that travel with the requests that need them.
var (
	fileFunctions     = load("file")
	artifactFunctions = load("artifact")
	systemFunctions   = load("system")
)

// load returns a script without its comments, blank lines and indentation.
func load(name string) string {
	text, err := scripts.ReadFile("sh/" + name + ".sh")
	if err != nil {
		panic(err)
	}
	var kept strings.Builder
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimLeft(line, "\t"); line != "\n" && line[0] != '#' {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
