package executor_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

type entry = func(context.Context, *manifest.Deployment, executor.Options) (*executor.Result, error)

func TestAnOptionThatCannotBeHonouredIsAnError(t *testing.T) {
	errand := func(ctx context.Context, d *manifest.Deployment, opts executor.Options) (*executor.Result, error) {
		return executor.RunErrand(ctx, d, "smoke", opts)
	}
	deleteDisk := func(ctx context.Context, d *manifest.Deployment, opts executor.Options) (*executor.Result, error) {
		return executor.DeleteDisk(ctx, d, "d1", opts)
	}
	attachTo := func(instance string) entry {
		return func(ctx context.Context, d *manifest.Deployment, opts executor.Options) (*executor.Result, error) {
			return executor.AttachDisk(ctx, d, "d1", instance, opts)
		}
	}
	dry, reviewed := executor.Options{DryRun: true}, executor.Options{Reviewed: &planner.Saved{}}
	simulate(t, shop{}, func(s *story) {
		for _, c := range []struct {
			run  entry
			opts executor.Options
			want string
		}{
			{errand, dry, "RunErrand has no dry run"},
			{executor.Unlock, dry, "Unlock has no dry run"},
			{deleteDisk, dry, "DeleteDisk has no dry run"},
			{attachTo("web/web01"), dry, "AttachDisk has no dry run"},
			{attachTo(""), executor.Options{}, "needs the ID of an instance"},
			{errand, reviewed, "only Deploy and Rollback"},
			{executor.Delete, reviewed, "only Deploy and Rollback"},
			{executor.Deploy, executor.Options{PauseTTL: -time.Minute}, "at least 1s"},
		} {
			command := s.command("1")
			command.Run(s.task, func(ctx context.Context) {
				if _, err := c.run(ctx, command.Deployment, c.opts); err == nil || !strings.Contains(err.Error(), c.want) || command.Requests > 0 {
					t.Errorf("%v after %d requests, want %q after none", err, command.Requests, c.want)
				}
			})
		}
	})
}
