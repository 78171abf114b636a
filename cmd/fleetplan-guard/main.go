// Command fleetplan-guard makes Kubernetes drains wait for fleetplan's gates.
package main

import (
	"os"

	"github.com/fleetplan/fleetplan/internal/guard/cli"
)

func main() { os.Exit(cli.Main()) }
