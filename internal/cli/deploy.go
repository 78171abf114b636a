package cli

import (
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/manifest"
)

// deployFlags holds the deploy command's flags.
type deployFlags struct {
	source   *manifest.Source
	shape    *planFlags
	options  executor.Options
	yes      bool
	lockWait string
}

func (a *app) deployCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deploy MANIFEST",
		Short: "Roll a manifest over its hosts",
		Long: `Reads the hosts, shows the plan, asks, and rolls: canaries first, then batch by
batch. It succeeds only when every instance has been seen running.

If a deploy fails or is killed, the same command finishes the job. Ctrl-C lets
the instances in flight finish; a second Ctrl-C leaves at once.

Exit codes: 0 done and verified, 1 failed, 2 bad input, 3 refused before any
change, 5 skipped hosts are left to do, 130 interrupted.`,
		Example: `  fleetplan deploy manifest.yml -o production.yml -v version=1.10
  fleetplan deploy manifest.yml --vars-store creds.yml --yes --json
  fleetplan deploy manifest.yml --instances 'api0[1-3]*' --restart`,
		Args: needsManifest,
	}
	flags := cmd.Flags()
	f := &deployFlags{source: sourceFlags(flags)}
	f.source.Generate = true
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask before changing anything")
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "read the hosts, show the plan, and stop")
	f.shape = selectionFlags(flags).withPacing()
	flags.StringArrayVar(&f.source.Rotate, "rotate", nil, "generate the variable `NAME` anew")
	flags.StringVar(&f.lockWait, "lock-wait", "0", "wait up to `DURATION` for another deploy to end, such as 10m")
	flags.BoolVar(&f.options.SkipDrain, "skip-drain", false, "update instances without draining them")
	flags.StringArrayVar(&f.options.SkipGates, "skip-gate", nil, "do not ask the gate `NAME`")
	preflightFlags(flags, &f.options)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.deploy(cmd, f, args[0]) }
	return cmd
}

// preflightFlags adds the flags that get past what reading the hosts may find.
func preflightFlags(flags *pflag.FlagSet, options *executor.Options) {
	flags.BoolVar(&options.SkipUnreachable, "skip-unreachable", false, "go on without hosts that cannot be reached")
	flags.BoolVar(&options.TakeOver, "take-over", false, "return servers that someone else drained to their pools")
}

func (a *app) deploy(cmd *cobra.Command, f *deployFlags, file string) (err error) {
	options := f.options
	options.State = a.state
	if options.Options, err = f.shape.options(); err != nil {
		return err
	}
	if options.LockWait, err = manifest.ParseDuration(f.lockWait); err != nil {
		return blame("--lock-wait", err)
	}
	deployment, err := a.load(f.source, file)
	if err != nil {
		return err
	}
	options.Command = publicCommand(cmd, deployment)

	w := a.newWatcher()
	w.deploying, w.graceful = true, !options.DryRun
	if !f.yes && !options.DryRun {
		if !isTerminal(os.Stdin) {
			return refuseUnasked(deployment, options)
		}
		options.Confirm = w.confirm
	}
	result, err := w.run(cmd.Context(), executor.Deploy, deployment, options)
	if err != nil {
		return err
	}

	out := a.forPeople()
	switch {
	case !options.DryRun:
		out.print(w.gap() + out.style.Deployed(result, time.Since(w.began), continueCommand(cmd, deployment)))
	case planned(result):
		out.print("\nThis was a dry run: nothing was changed.\n")
	default:
		out.print(w.gap() + out.style.Refused(result))
	}
	return exitFor(result.Outcome)
}

// refuseUnasked ends a deploy that nobody can confirm. Bad input comes first.
func refuseUnasked(deployment *manifest.Deployment, options executor.Options) error {
	if _, err := executor.Plan(deployment, options); err != nil {
		return err
	}
	return &exitError{code: exitRefused, message: "there is no terminal to confirm on, so nothing was changed\n" +
		"Pass --yes to deploy without being asked, or --dry-run to see the plan."}
}

// forPeople is where a deploy's plan and summary go. With --json, stdout is for events alone.
func (a *app) forPeople() *output {
	if a.json {
		return a.stderr
	}
	return a.stdout
}
