package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/store"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/ops"
)

func (a *app) manifestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "manifest [REVISION]",
		Short: "Print the manifest that was deployed",
		Long: `Prints the revision that was deployed last, or the one whose digest starts with
REVISION, as one manifest: ops files and variables applied, templates inside it,
and secrets as placeholders. Edited or not, it can be deployed from any folder.`,
		Example: `  fleetplan manifest >recovered.yml
  fleetplan manifest 71c2ab7f -d orders`,
		Args: atMost(1),
	}
	name := cmd.Flags().StringP("deployment", "d", "", "print that of the deployment `NAME`, if the state holds several")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var revision string
		if len(args) > 0 {
			if revision = args[0]; revision == "" {
				return usageErrorf("the revision is empty; leave it out for the last one")
			}
		}
		deployment, err := a.storedRevision(cmd.Context(), *name, revision)
		if err != nil {
			return err
		}
		text, err := deployment.Portable()
		if err != nil {
			return err
		}
		return a.printYAML(text)
	}
	return cmd
}

// storedRevision opens the revision whose digest starts with prefix, or with none the last.
func (a *app) storedRevision(ctx context.Context, name, prefix string) (*manifest.Deployment, error) {
	if prefix == "" {
		return executor.LastRevision(a.state, name, manifest.Source{})
	}
	location, err := store.Open(a.state)
	if err != nil {
		return nil, err
	}
	if name, err = location.Pick(ctx, name); err != nil {
		return nil, err
	}
	stored := location.Store(name)
	digests, err := stored.Revisions(ctx)
	if err != nil {
		return nil, err
	}
	digests = slices.DeleteFunc(digests, func(digest string) bool {
		return !strings.HasPrefix(digest, "sha256:"+strings.TrimPrefix(prefix, "sha256:"))
	})
	switch {
	case len(digests) == 0:
		return nil, fmt.Errorf("no revision of %s that is kept starts with %q; fleetplan history lists the runs and their revisions", name, prefix)
	case len(digests) > 1:
		return nil, fmt.Errorf("%d revisions of %s start with %q; give more of the digest", len(digests), name, prefix)
	}
	bundle, err := stored.Revision(ctx, digests[0])
	if err != nil {
		return nil, err
	}
	return manifest.OpenBundle(bundle, manifest.Source{})
}

// printYAML writes a document as it is, or with --json as the same value in JSON.
func (a *app) printYAML(text []byte) error {
	if a.json {
		doc, err := ops.Parse("the manifest", text)
		if err != nil {
			return err
		}
		if text, err = doc.JSON(); err != nil {
			return err
		}
	}
	return a.stdout.write(string(text))
}
