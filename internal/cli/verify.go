package cli

import (
	"github.com/spf13/cobra"

	"github.com/fleetplan/fleetplan/executor"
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
  fleetplan verify manifest.yml -o ops.yml --instances 'api0*' --json`,
		Args: atMost(1),
	}
	flags := cmd.Flags()
	source := sourceFlags(flags)
	source.AllowMissingSecrets = true
	selection := selectionFlags(flags)
	name := flags.StringP("deployment", "d", "", "with no manifest, check the deployment `NAME`, if the state holds several")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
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
		if err := a.result(result, a.stdout.style.Verified(result)); err != nil {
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
