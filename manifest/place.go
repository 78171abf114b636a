package manifest

import (
	"errors"
	"time"
)

var errPending = errors.New("not built yet")

// Place returns a copy of the deployment whose hosts are on the given machines, by group name.
func (d *Deployment) Place(map[string][]Placement) *Deployment { return d }

// CloudConfig returns the top-level cloud section as YAML, with secrets as placeholders.
func (d *Deployment) CloudConfig() ([]byte, error) { return nil, errPending }

// Errand reveals one of the instance's errands.
func (r *Renderer) Errand(instance Instance, name, dir string) (Job, error) { return Job{}, errPending }

// Member returns how the gate's cluster knows the instance.
func (r *Renderer) Member(gate Gate, instance Instance) (string, error) { return "", errPending }

// Pause reveals a pause.
func (r *Renderer) Pause(p Pause, on *Instance, dir string, ttl time.Duration) (Pause, error) {
	return Pause{}, errPending
}

// Cloud reveals the provider's command.
func (r *Renderer) Cloud(cloud Cloud) (Cloud, error) { return cloud, nil }
