package cli

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/review"
	"github.com/fleetplan/fleetplan/internal/view"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

func (a *app) deployCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "deploy MANIFEST",
		Short: "Roll a manifest over its hosts",
		Long: `Reads the hosts, shows what changes and the plan, asks, and rolls: canaries
first, then batch by batch. It succeeds only when every instance has been seen
running.

If a deploy fails or is killed, the same command finishes the job. Ctrl-C lets
the instances in flight finish; a second Ctrl-C leaves at once.

Exit codes: 0 done and verified, 1 failed, 2 bad input, 3 refused before any
change, 5 work is left as asked, 130 interrupted.`,
		Example: `  fleetplan deploy manifest.yml -o production.yml -v version=1.10
  fleetplan deploy manifest.yml --plan reviewed.json --stop-after canaries --yes
  fleetplan deploy manifest.yml --instances 'api0[1-3]*' --restart`,
		Args: needsManifest,
	}
	source := sourceFlags(cmd.Flags())
	source.Generate = true
	f := newRolloutFlags(cmd.Flags())
	cmd.Flags().StringArrayVar(&source.Rotate, "rotate", nil, "generate the variable `NAME` anew")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options, err := f.resolve(a)
		if err != nil {
			return err
		}
		deployment, err := a.load(source, args[0])
		if err != nil {
			return err
		}
		if reviewed := options.Reviewed; reviewed != nil && reviewed.Deployment == deployment.Name && reviewed.Revision != deployment.Revision {
			a.showOtherInputs(reviewed, deployment)
		}
		return a.roll(cmd, view.Deploy, executor.Deploy, deployment, f.leaseFlags, options)
	}
	return cmd
}

// showOtherInputs says how a deployment differs from the one that a plan was made from. The executor then refuses it.
func (a *app) showOtherInputs(reviewed *planner.Saved, deployment *manifest.Deployment) {
	planned, err := deployment.Open(reviewed.Bundle)
	if err != nil {
		return
	}
	fleet, err := planner.Deployed(planned, nil)
	if err != nil {
		return
	}
	if plan, err := planner.Compile(deployment, fleet, planner.Options{}); err == nil {
		out := a.forPeople()
		out.print("From the plan's inputs to those given now:\n" + changes(out.style, planned, deployment, plan))
	}
}

// changes is the diff between two revisions, as text. It is empty if there is none to show.
func changes(style view.Style, from, to *manifest.Deployment, plan *planner.Plan) string {
	if from == nil || to == nil || from.Revision == to.Revision {
		return ""
	}
	report, err := review.Compare(from, to, plan)
	if err != nil {
		return style.Warning("the changes cannot be shown: "+err.Error()) + "\n"
	}
	return report.Text(style) + "\n"
}

// leaseFlags are those of every command that changes a fleet.
type leaseFlags struct {
	flags    *pflag.FlagSet
	options  executor.Options
	yes      bool
	lockWait string
}

func newLeaseFlags(flags *pflag.FlagSet) *leaseFlags {
	f := &leaseFlags{flags: flags}
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask before changing anything")
	flags.StringVar(&f.lockWait, "lock-wait", "0", "wait up to `DURATION` for another run to end, such as 10m")
	return f
}

func (f *leaseFlags) resolve(a *app) (executor.Options, error) {
	options := f.options
	options.State = a.state
	wait, err := manifest.ParseDuration(f.lockWait)
	options.LockWait = wait
	return options, blame("--lock-wait", err)
}

// rolloutFlags are those that deploy and rollback share.
type rolloutFlags struct {
	*leaseFlags
	shape                     *planFlags
	plan, stopAfter, pauseTTL string
}

func newRolloutFlags(flags *pflag.FlagSet) *rolloutFlags {
	f := &rolloutFlags{leaseFlags: newLeaseFlags(flags)}
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "read the hosts, show the plan, and stop")
	flags.StringVar(&f.plan, "plan", "", "run the reviewed plan in `FILE`, or nothing")
	f.shape = selectionFlags(flags).withPacing()
	flags.StringVar(&f.stopAfter, "stop-after", "", "stop after `COUNT` batches, or after \"canaries\", and exit with 5")
	flags.BoolVar(&f.options.ConfirmEach, "confirm-each", false, "ask between batches")
	flags.BoolVar(&f.options.AllowDelete, "allow-delete", false, "let --yes delete instances and jobs that have left the manifest")
	flags.BoolVar(&f.options.SkipDrain, "skip-drain", false, "update instances without draining them")
	flags.StringArrayVar(&f.options.SkipGates, "skip-gate", nil, "do not ask the gate `NAME`")
	flags.BoolVar(&f.options.NoPause, "no-pause", false, "leave out the manifest's pauses")
	flags.StringVar(&f.pauseTTL, "pause-ttl", "", "give every pause this `DURATION` as its ttl")
	preflightFlags(flags, &f.options)
	return f
}

// preflightFlags adds the flags that get past what reading the hosts may find.
func preflightFlags(flags *pflag.FlagSet, options *executor.Options) {
	flags.BoolVar(&options.SkipUnreachable, "skip-unreachable", false, "go on without hosts that cannot be reached")
	flags.BoolVar(&options.TakeOver, "take-over", false, "return servers that someone else drained to their pools")
}

func (f *rolloutFlags) resolve(a *app) (options executor.Options, err error) {
	if options, err = f.leaseFlags.resolve(a); err != nil {
		return options, err
	}
	if options.Options, err = f.shape.options(); err != nil {
		return options, err
	}
	if options.StopAfterCanaries = f.stopAfter == "canaries"; f.flags.Changed("stop-after") && !options.StopAfterCanaries {
		if options.StopAfterBatches, err = strconv.Atoi(f.stopAfter); err != nil || options.StopAfterBatches < 1 {
			return options, blame("--stop-after", fmt.Errorf("%q is neither canaries nor a number of batches", f.stopAfter))
		}
	}
	if f.flags.Changed("pause-ttl") {
		if options.PauseTTL, err = manifest.ParseDuration(f.pauseTTL); err == nil && options.PauseTTL < time.Second {
			err = errors.New("must be at least 1s")
		}
		if err != nil {
			return options, blame("--pause-ttl", err)
		}
	}
	if !f.flags.Changed("plan") {
		return options, nil
	}
	if given := f.shape.given(); given != "" {
		return options, usageErrorf("--%s would change the reviewed plan; give it to the command that saves the plan", given)
	}
	data, err := os.ReadFile(f.plan)
	if err != nil {
		return options, blame("--plan", err)
	}
	options.Reviewed, err = planner.ParseSaved(data)
	return options, blame(f.plan, err)
}

// roll runs a command that shows a plan, asks, and carries it out.
func (a *app) roll(cmd *cobra.Command, kind view.Kind, do operation, deployment *manifest.Deployment, f *leaseFlags, options executor.Options) error {
	w := a.newWatcher()
	w.kind, w.deploying, w.graceful = kind, true, !options.DryRun
	options.Command, options.Ask = publicCommand(cmd, deployment), w.ask
	if !f.yes && !options.DryRun {
		if !isTerminal(os.Stdin) {
			// Bad input comes first.
			if _, err := executor.Plan(cmd.Context(), deployment, options); err != nil {
				return err
			}
			return refuseUnasked("--yes to go on without being asked, or --dry-run to see the plan")
		}
		options.Confirm = w.confirm
	}
	result, err := w.run(cmd.Context(), do, deployment, options)
	if err != nil {
		return err
	}

	out := a.forPeople()
	switch {
	case !options.DryRun:
		out.print(w.gap() + out.style.Rolled(kind, result, time.Since(w.began), continueCommand(cmd, deployment, result.Outcome)))
	case planned(result):
		out.print("\nThis was a dry run: nothing was changed.\n")
	default:
		out.print(w.gap() + out.style.Refused(result))
	}
	return exitFor(result.Outcome)
}

// refuseUnasked ends a command that nobody can confirm.
func refuseUnasked(advice string) error {
	return &exitError{code: exitRefused, message: "there is no terminal to confirm on, so nothing was changed\nPass " + advice + "."}
}

// forPeople is where a deploy's plan and summary go. With --json, stdout is for events alone.
func (a *app) forPeople() *output {
	if a.json {
		return a.stderr
	}
	return a.stdout
}
