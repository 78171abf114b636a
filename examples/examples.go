// Package examples holds the example that "fleetplan init" writes.
package examples

import _ "embed" // For the files below.

// QuickstartManifest runs four small processes on this machine.
//
//go:embed quickstart/manifest.yml
var QuickstartManifest string

// QuickstartOps rolls QuickstartManifest to a new version.
//
//go:embed quickstart/ops.yml
var QuickstartOps string
