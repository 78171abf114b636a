// Package schemas holds the JSON Schemas of fleetplan's input files. They
// validate each manifest that is loaded, and suit editors too: a ((placeholder))
// may stand for any value.
package schemas

import (
	_ "embed"
	"encoding/json"
)

//go:embed manifest.json
var manifest string

// Manifest returns the schema of a manifest.
func Manifest() []byte { return []byte(manifest) }

// Job returns the schema of a release's jobs/NAME/job.yml.
func Job() []byte {
	var whole struct {
		Dialect     string                    `json:"$schema"`
		Definitions map[string]map[string]any `json:"definitions"`
	}
	if err := json.Unmarshal(Manifest(), &whole); err != nil {
		panic(err)
	}
	job := whole.Definitions["releaseJob"]
	delete(whole.Definitions, "releaseJob")
	job["$schema"], job["title"], job["definitions"] = whole.Dialect, "fleetplan job", whole.Definitions
	text, err := json.MarshalIndent(job, "", "  ")
	if err != nil {
		panic(err)
	}
	return append(text, '\n')
}
