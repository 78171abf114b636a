package planner

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/fleetplan/fleetplan/manifest"
)

// Saved is a plan as a file holds it, to be reviewed and then run. It holds no secret.
type Saved struct {
	Plan
	Options Options `json:"options"`
	// Bundle is the revision that the plan leads to.
	Bundle *manifest.Bundle `json:"bundle"`
	// Base is set for a plan that was made against a revision and not a fleet.
	Base *manifest.Bundle `json:"base,omitempty"`
	// Runs is otherwise what the plan took each instance to run, by its ID and then by job.
	Runs map[string]map[string]Content `json:"runs,omitempty"`
}

// Save returns the plan of want, made with opts, in the form for a file.
// base is the revision that it was made against, or nil if it came from a fleet's state.
func (p *Plan) Save(want, base *manifest.Deployment, opts Options) *Saved {
	saved := &Saved{Plan: *p, Options: opts, Bundle: portable(want)}
	if base != nil {
		saved.Base = portable(base)
	} else {
		saved.Runs = p.from.runs()
	}
	return saved
}

// portable leaves out the folder, so that the same inputs give the same file anywhere.
func portable(d *manifest.Deployment) *manifest.Bundle {
	bundle := *d.Bundle()
	bundle.Folder = ""
	return &bundle
}

// ParseSaved reads the JSON of a Saved. It refuses a newer format.
func ParseSaved(data []byte) (*Saved, error) {
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil || header.Format < 1 {
		return nil, errors.New("not a saved plan: --out writes one")
	}
	if header.Format > Format {
		return nil, fmt.Errorf("the plan has format %d, from a newer fleetplan; this one reads up to %d", header.Format, Format)
	}
	saved := &Saved{}
	if err := json.Unmarshal(data, saved); err != nil {
		return nil, fmt.Errorf("the plan is damaged: %w", err)
	}
	if saved.Bundle == nil {
		return nil, errors.New("not a saved plan: it comes from --json, and --out writes one")
	}
	if saved.Bundle.Revision != saved.Revision {
		return nil, errors.New("the plan is damaged: it holds another revision than it names")
	}
	return saved, nil
}
