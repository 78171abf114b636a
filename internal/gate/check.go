// Package gate judges whether a cluster can do without some of its members.
package gate

import (
	"context"
	"maps"
	"net/http"
	"strings"

	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/manifest"
)

const (
	leavingVariable = "FLEETPLAN_LEAVING"
	// LeavingHeader tells an http gate who would be out.
	LeavingHeader = "X-Fleetplan-Leaving"
)

// Check is a gate that is open while a run, http or tcp check passes.
type Check struct {
	check manifest.Check
	from  []fleet.Host
	env   fleet.Env
}

var _ fleet.Gate = (*Check)(nil)

// NewCheck returns a gate that is asked from the first of the hosts to answer.
func NewCheck(spec manifest.Gate, from []fleet.Host, env fleet.Env) *Check {
	return &Check{spec.Check, from, env}
}

// Check implements fleet.Gate.
func (c *Check) Check(ctx context.Context, question fleet.Question) (fleet.Verdict, error) {
	answer, _, err := fleet.FirstAnswer(ctx, c.from, c.probe(question.Leaving))
	switch {
	case err != nil:
		return fleet.Verdict{}, err
	case !answer.OK:
		return fleet.Verdict{Why: answer.Asked + ": " + answer.Said}, nil
	}
	return fleet.Verdict{Open: true}, nil
}

// probe tells the check who is leaving. It copies what it changes, since calls may overlap.
func (c *Check) probe(leaving []fleet.Member) fleet.Probe {
	names := make([]string, len(leaving))
	for i, member := range leaving {
		names[i] = member.Name
	}
	list := strings.Join(names, " ")
	p := fleet.Probe{Check: c.check, Env: fleet.Env{}}
	maps.Copy(p.Env, c.env)
	p.Env[leavingVariable] = list
	if c.check.HTTP != nil {
		request := *c.check.HTTP
		request.Headers = map[string]string{}
		for name, value := range c.check.HTTP.Headers {
			request.Headers[http.CanonicalHeaderKey(name)] = value
		}
		request.Headers[LeavingHeader] = list
		p.Check.HTTP = &request
	}
	return p
}
