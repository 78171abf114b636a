package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/view"
	"github.com/fleetplan/fleetplan/manifest"
)

func (a *app) rollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback [REVISION]",
		Short: "Return to a revision that was deployed before",
		Long: `Rolls a stored revision over the fleet like any deploy, but runs no hooks. It
needs no manifest, only the state and the revision's secrets.

After a rollout that failed or was stopped, it returns the instances to the
revision that they were last seen to run. Otherwise it goes to the verified
revision before the present one. A rollback that is cut short keeps its target.`,
		Example: `  fleetplan rollback
  fleetplan rollback 71c2ab7f -d orders --vars-store creds.yml --yes`,
		Args: atMost(1),
	}
	stored := storedFlags(cmd.Flags(), "roll back")
	f := newRolloutFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := f.resolve(a)
		if err != nil {
			return err
		}
		last, err := stored.open(cmd, a, "")
		if err != nil {
			return err
		}
		var revision string
		if len(args) > 0 {
			if args[0] == "" {
				return usageErrorf("the revision is empty; leave it out to go back by one")
			}
			target, err := stored.open(cmd, a, args[0])
			if err != nil {
				return err
			}
			revision = target.Revision
		}
		rollback := func(ctx context.Context, d *manifest.Deployment, options executor.Options) (*executor.Result, error) {
			return executor.Rollback(ctx, d, revision, options)
		}
		return a.roll(cmd, view.Rollback, rollback, last, f.leaseFlags, options)
	}
	return cmd
}

func (a *app) deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete [MANIFEST]",
		Short: "Drain and stop every instance",
		Long: `Drains every instance, runs its jobs' stop steps and clears its ledger. Machines
that a provider made are deleted, and their disks kept as orphans. Files that
steps installed on your own hosts stay, and so does the history in the state.`,
		Example: `  fleetplan delete
  fleetplan delete -d staging --yes`,
		Args: atMost(1),
	}
	stored := storedFlags(cmd.Flags(), "delete").orManifest()
	f, selection := newLeaseFlags(cmd.Flags()), selectionFlags(cmd.Flags())
	cmd.Flags().BoolVar(&f.options.DryRun, "dry-run", false, "read the hosts, show the plan, and stop")
	cmd.Flags().BoolVar(&f.options.SkipDrain, "skip-drain", false, "stop instances without draining them")
	cmd.Flags().BoolVar(&f.options.SkipUnreachable, "skip-unreachable", false, "forget hosts that cannot be reached, without stopping their jobs")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := f.resolve(a)
		if err != nil {
			return err
		}
		if options.Options, err = selection.options(); err != nil {
			return err
		}
		deployment, err := stored.load(cmd, a, args)
		if err != nil {
			return err
		}
		return a.roll(cmd, view.Delete, executor.Delete, deployment, f, options)
	}
	return cmd
}
