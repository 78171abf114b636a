// Package guarded says which pods are guarded, and turns a StatefulSet's annotations into a gate.
package guarded

import (
	"cmp"
	"strings"

	"github.com/fleetplan/fleetplan/internal/guard/kube"
)

const (
	// Name is the name of the program, and of most objects that install it.
	Name = "fleetplan-guard"
	// Webhook is the name by which the API server quotes the guard's denials. It must have the
	// form of a domain, so it stands under one that is reserved and that nobody can own.
	Webhook = "drainer.fleetplan-guard.internal"
	// CannotTell starts a denial that is due to an error.
	CannotTell = "cannot tell whether"
	// Prefix starts each of the guard's annotations. It is no domain, since the project owns none.
	Prefix = Name + "/"
	// Restart marks a pod for the roller, and StrimziRestart for Strimzi's operator.
	Restart        = Prefix + "restart"
	StrimziRestart = "strimzi.io/manual-rolling-update"
	// StrimziSelector matches Strimzi's Kafka and ZooKeeper pods, among others of the same cluster.
	StrimziSelector = "strimzi.io/kind=Kafka"
)

// Cluster is one or more sets of a namespace, whose pods restart one at a time.
type Cluster struct{ Namespace, Name string }

func (c Cluster) String() string { return c.Namespace + "/" + c.Name }

// ClusterOf returns a StatefulSet's cluster, and whether the set has opted in.
func ClusterOf(set kube.Meta) (Cluster, bool) {
	_, optedIn := set.Annotations[Prefix+"gate"]
	return Cluster{set.Namespace, cmp.Or(set.Annotations[Prefix+"cluster"], set.Name)}, optedIn
}

// StrimziCluster returns a pod's cluster, and whether it is one of Strimzi's Kafka or ZooKeeper pods.
func StrimziCluster(pod kube.Meta) (Cluster, bool) {
	name := pod.Labels["strimzi.io/name"]
	rolled := strings.HasSuffix(name, "-kafka") || strings.HasSuffix(name, "-zookeeper")
	return Cluster{pod.Namespace, name}, rolled && pod.Labels["strimzi.io/kind"] == "Kafka"
}

// Marked says whether a pod waits for the roller.
func Marked(pod kube.Meta) bool { return pod.Annotations[Restart] == "true" }
