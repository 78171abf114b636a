package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/textfile"
	"github.com/fleetplan/fleetplan/internal/view"
	"github.com/fleetplan/fleetplan/manifest"
)

func (a *app) verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify [MANIFEST]",
		Short: "Check what is running, and change nothing",
		Long: `Reads every instance's live version, managed files, owed handlers and pools,
and exits with 4 if any differs from the manifest. With no manifest, it checks
against the revision that was deployed last.`,
		Example: `  fleetplan verify
  fleetplan verify -d orders --vars-store creds.yml
  fleetplan verify manifest.yml -o ops.yml --instances 'api0*' --json
  fleetplan verify --format prometheus --out /var/lib/node_exporter/orders.prom`,
		Args: atMost(1),
	}
	flags := cmd.Flags()
	source := sourceFlags(flags)
	source.AllowMissingSecrets = true
	selection := selectionFlags(flags)
	name := flags.StringP("deployment", "d", "", "with no manifest, check the deployment `NAME`, if the state holds several")
	format := flags.String("format", "text", "write the result as `FORMAT`: text, json or prometheus")
	out := flags.String("out", "", "replace `FILE` with the metrics atomically, instead of printing them")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		switch {
		case *format != "text" && *format != "json" && *format != "prometheus":
			return usageErrorf("--format is %q, and must be text, json or prometheus", *format)
		case flags.Changed("out") && (*format != "prometheus" || *out == ""):
			return usageErrorf("--out takes a file, and goes with --format prometheus")
		case a.json && flags.Changed("format") && *format != "json" && *out == "":
			return usageErrorf("--json and --format %s both want stdout; give one", *format)
		}
		a.json = a.json || *format == "json"
		options := executor.Options{State: a.state}
		if options.Options, err = selection.options(); err != nil {
			return err
		}
		deployment, err := a.loadOrRecall(source, args, *name)
		if err != nil {
			return err
		}
		result, err := a.newWatcher().run(cmd.Context(), executor.Verify, deployment, options)
		if err != nil {
			return err
		}
		text := a.stdout.style.Verified(result)
		if *out != "" {
			// The collector seldom runs as the user who writes the file.
			if err := textfile.WriteAtomicMode(*out, []byte(view.Metrics(result, time.Now())), 0o644); err != nil {
				return fmt.Errorf("cannot write the metrics to %s: %w", *out, err)
			}
		} else if *format == "prometheus" {
			text = view.Metrics(result, time.Now())
		}
		if err := a.result(result, text); err != nil {
			return err
		}
		return exitFor(result.Outcome)
	}
	return cmd
}

// loadOrRecall reads the manifest if one is given, and else the last revision of the named deployment.
func (a *app) loadOrRecall(source *manifest.Source, args []string, name string) (*manifest.Deployment, error) {
	if len(args) == 0 {
		if len(source.OpsFiles) > 0 {
			return nil, usageErrorf("-o needs a manifest to apply to")
		}
		deployment, err := executor.LastRevision(a.state, name, *source)
		if err == nil {
			a.warn(deployment.Warnings)
		}
		return deployment, err
	}
	deployment, err := a.load(source, args[0])
	if err == nil && name != "" && name != deployment.Name {
		return nil, usageErrorf("-d names %q, but %s is the deployment %q", name, args[0], deployment.Name)
	}
	return deployment, err
}
