package world

import (
	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/gate"
	"github.com/fleetplan/fleetplan/internal/host"
	"github.com/fleetplan/fleetplan/internal/probe"
	"github.com/fleetplan/fleetplan/internal/swarm"
	"github.com/fleetplan/fleetplan/manifest"
)

// Gate implements fleet.World. The hosts must be this world's.
func (w *World) Gate(spec manifest.Gate, from []fleet.Host, env fleet.Env) fleet.Gate {
	switch {
	case spec.Kafka != nil:
		return gate.NewKafka(*spec.Kafka, dialFrom(from), spec.Check.Timeout)
	case spec.ZooKeeper != nil:
		return gate.NewZooKeeper(*spec.ZooKeeper, dialFrom(from), spec.Check.Timeout)
	case spec.Etcd != nil:
		return gate.NewEtcd(*spec.Etcd, dialFrom(from), spec.Check.Timeout)
	case spec.Swarm != nil:
		return swarm.NewGate(spec, from)
	case spec.Prometheus != nil:
		return gate.NewPrometheus(*spec.Prometheus, dialFrom(from), spec.Check.Timeout)
	}
	return gate.NewCheck(spec, from, env)
}

func dialFrom(hosts []fleet.Host) probe.Dialer {
	dialers := make([]probe.Dialer, len(hosts))
	for i, from := range hosts {
		dialers[i] = from.(*host.Host).Dial
	}
	return gate.FromFirst(dialers)
}
