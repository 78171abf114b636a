package executor_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/manifest"
)

// Three "hosts", each a folder beside the manifest.
const exampleManifest = `
name: notes
connection: {type: local, dir: "{{ .Instance.Name }}"}
update: {canaries: 1, max_in_flight: 2}
instance_groups:
- name: web
  hosts: ["web[1:3]"]
  jobs:
  - name: app
    version: ((version))
    steps:
    - template: {dest: version.txt, content: "{{ .Job.Version }}"}
    live_version: {run: cat version.txt}
`

// Load a manifest, plan it, and deploy it.
func Example() {
	dir, err := os.MkdirTemp("", "notes")
	exitOn(err)
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "manifest.yml")
	exitOn(os.WriteFile(file, []byte(exampleManifest), 0o600))

	deployment, err := manifest.Load(manifest.Source{Manifest: file, Vars: []string{"version=1.10"}})
	exitOn(err)

	ctx, options := context.Background(), executor.Options{State: filepath.Join(dir, "state")}
	plan, err := executor.Plan(ctx, deployment, options)
	exitOn(err)
	for _, batch := range plan.Groups[0].Batches {
		fmt.Println(batch.Kind, "batch of", len(batch.Instances))
	}

	// An error means bad input. A rollout that fails says so in its result.
	result, err := executor.Deploy(ctx, deployment, options)
	exitOn(err)
	fmt.Println(result.Outcome)
	for _, instance := range result.Instances {
		fmt.Println(instance.ID, "runs", instance.Versions["app"])
	}

	// Output:
	// canary batch of 1
	// update batch of 2
	// succeeded
	// web/web1 runs 1.10
	// web/web2 runs 1.10
	// web/web3 runs 1.10
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
