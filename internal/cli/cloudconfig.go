package cli

import "github.com/spf13/cobra"

func (a *app) cloudConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cloud-config [MANIFEST]",
		Short: "Print the cloud section",
		Long: `Prints a manifest's top-level cloud section, with secrets as placeholders. With
no manifest, it prints that of the revision that was deployed last.`,
		Example: `  fleetplan cloud-config manifest.yml -o cloud.yml
  fleetplan int <(fleetplan cloud-config) --path /vm_types`,
		Args: atMost(1),
	}
	source := sourceFlags(cmd.Flags())
	source.AllowMissingSecrets = true
	name := cmd.Flags().StringP("deployment", "d", "", "with no manifest, print that of the deployment `NAME`, if the state holds several")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		deployment, err := a.loadOrRecall(source, args, *name)
		if err != nil {
			return err
		}
		text, err := deployment.CloudConfig()
		if err != nil {
			return err
		}
		return a.printYAML(text)
	}
	return cmd
}
