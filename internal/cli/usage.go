package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetplan/fleetplan/internal/diag"
)

// needsManifest accepts exactly one argument.
func needsManifest(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usageErrorf("%s needs a manifest, as in: %s manifest.yml", cmd.Name(), cmd.CommandPath())
	}
	return atMost(1)(cmd, args)
}

func atMost(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) <= n {
			return nil
		}
		extra, hint := args[n], ""
		switch {
		case cmd.Flags().Lookup("ops-file") == nil:
		case cmd.Flags().Changed("shuffle") && strings.Trim(extra, "0123456789") == "":
			hint = "; a seed is written as --shuffle=" + extra
		case strings.Contains(extra, "="):
			hint = "; each variable needs its own -v"
		default:
			hint = "; each ops file needs its own -o"
		}
		return usageErrorf("unexpected argument %q%s", withoutValue(extra), hint)
	}
}

func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, cmd := range root.Commands() {
		names = append(names, cmd.Name())
	}
	return usageErrorf("unknown command %q%s", withoutValue(args[0]), diag.DidYouMean(args[0], names))
}

func flagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return usageErrorf("%v", err)
	}
	if unknown.GetSpecifiedShortnames() != "" {
		return usageErrorf("%s has no flag -%s", cmd.Name(), unknown.GetSpecifiedName())
	}
	var known []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
	name := "--" + unknown.GetSpecifiedName()
	return usageErrorf("%s has no flag %s%s", cmd.Name(), name, diag.DidYouMean(name, known))
}

// withoutValue keeps a stray NAME=VALUE, which may be a secret, out of a message.
func withoutValue(arg string) string {
	if name, _, found := strings.Cut(arg, "="); found {
		return name + "=…"
	}
	return arg
}
