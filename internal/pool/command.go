package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/manifest"
)

// These allow for a cloud's command line, which may itself wait for a drain.
const (
	membersTimeout = time.Minute
	changeTimeout  = 10 * time.Minute
)

// Command drives any balancer through the user's commands.
type Command struct {
	spec manifest.CommandPool
	host fleet.Host
}

var _ fleet.Pool = (*Command)(nil)

// NewCommand returns a pool whose commands run on the host.
func NewCommand(spec manifest.CommandPool, host fleet.Host) *Command {
	return &Command{spec, host}
}

// Servers implements fleet.Pool. It knows only the servers in service.
func (c *Command) Servers(ctx context.Context, env fleet.Env) (fleet.Servers, error) {
	if c.spec.Members == nil {
		return fleet.Servers{}, errors.New("the pool has no members command")
	}
	answer, err := c.host.Probe(ctx, fleet.Probe{
		Check: manifest.Check{Run: c.spec.Members, Timeout: membersTimeout}, Env: env, Extract: &manifest.Extract{},
	})
	if err != nil {
		return fleet.Servers{}, err
	}
	if !answer.OK {
		return fleet.Servers{}, fmt.Errorf("the members command failed: %s", answer.Said)
	}
	servers := map[string]fleet.Server{}
	for name := range strings.FieldsSeq(answer.Value) {
		servers[name] = fleet.Server{InService: true, Checked: true, Status: "in service"}
	}
	return fleet.Servers{ByName: servers}, nil
}

// Set implements fleet.Pool. A command runs as a step does, so it is fenced, and never started twice.
func (c *Command) Set(ctx context.Context, change fleet.PoolChange) (struct{}, error) {
	step := manifest.Step{Timeout: changeTimeout}
	switch change.State {
	case fleet.Draining:
		step.Name, step.Run = "drain", &c.spec.Drain
	case fleet.Enabled:
		step.Name, step.Run = "enable", &c.spec.Enable
	case fleet.Out, fleet.Retired:
		return struct{}{}, nil
	default:
		return struct{}{}, fmt.Errorf("there is no pool state %q", change.State)
	}
	env := fleet.Env{}
	maps.Copy(env, change.Env)
	env["FLEETPLAN_SERVER"] = change.Server
	outcome, err := c.host.Apply(ctx, fleet.Apply{Fence: change.Fence, Slot: change.Slot, Attempt: change.Attempt, Step: step, Env: env})
	if err != nil || outcome.Failure == "" {
		return struct{}{}, err
	}
	if output := strings.TrimSpace(outcome.Output); output != "" {
		outcome.Failure += ": " + output
	}
	return struct{}{}, fmt.Errorf("the %s command failed: %s", step.Name, outcome.Failure)
}
