// Package record keeps what the guard must remember of each cluster, in a ConfigMap of the guard's own namespace.
package record

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/fleetplan/fleetplan/internal/guard/guarded"
	"github.com/fleetplan/fleetplan/internal/guard/kube"
)

const (
	version = 1
	key     = "record.json"
)

// Record is one cluster's state.
type Record struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster"`
	// Evicted holds, by name, the last pod whose eviction was denied. A pod of that name with another UID is its successor.
	Evicted map[string]Pod `json:"evicted,omitempty"`
	// Moving holds, by name, the pods that the roller has deleted or is about to, until their successors are in sync.
	Moving map[string]Pod `json:"moving,omitempty"`
	// Waiting says what the roller waits for, and Since when it last made progress.
	Waiting string    `json:"waiting,omitempty"`
	Since   time.Time `json:"since,omitzero"`

	stored kube.Meta
}

// Pod is one life of a pod.
type Pod struct {
	UID  string `json:"uid"`
	Node string `json:"node,omitempty"`
}

// Of returns what is recorded of a pod.
func Of(pod kube.Pod) Pod { return Pod{pod.UID, pod.Spec.NodeName} }

// Store holds the records.
type Store struct {
	API       *kube.Client
	Namespace string
}

// Load reads a cluster's record, which starts empty.
func (s Store) Load(ctx context.Context, cluster guarded.Cluster) (*Record, error) {
	// The hash keeps names distinct, and within their limit of length.
	sum := sha256.Sum256([]byte(cluster.String()))
	name := fmt.Sprintf("%s-%.40s-%x", guarded.Name, cluster.Namespace, sum[:8])
	r := &Record{Version: version, Cluster: cluster.String(), Evicted: map[string]Pod{}, Moving: map[string]Pod{}, stored: kube.Meta{Name: name}}
	object, err := kube.ConfigMaps.Get(ctx, s.API, s.Namespace, name)
	if kube.NotFound(err) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	r.Version, r.stored = 0, object.Meta
	if err := json.Unmarshal([]byte(object.Data[key]), r); err != nil || r.Version != version || r.Evicted == nil || r.Moving == nil {
		return nil, fmt.Errorf("the ConfigMap %s is damaged, or from a newer guard; delete it once %s is in sync", object.Path(), cluster)
	}
	return r, nil
}

// Save writes a record, and fails with a conflict if anyone else has since it was loaded.
func (s Store) Save(ctx context.Context, r *Record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	object := kube.ConfigMap{
		Meta: kube.Meta{Name: r.stored.Name, ResourceVersion: r.stored.ResourceVersion, Labels: map[string]string{"app.kubernetes.io/managed-by": guarded.Name}},
		Data: map[string]string{key: string(data)},
	}
	if object.ResourceVersion == "" {
		object, err = kube.ConfigMaps.Create(ctx, s.API, s.Namespace, object)
	} else {
		object, err = kube.ConfigMaps.Patch(ctx, s.API, s.Namespace, object.Name, object)
	}
	if err == nil {
		r.stored = object.Meta
	}
	return err
}
