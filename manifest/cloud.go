package manifest

import (
	"encoding/json"
	"time"
)

// The values of Cloud.Provider.
const (
	ProviderLocal   = "local"
	ProviderCommand = "command"
	ProviderGCEMIG  = "gce_mig"
)

// Cloud says where machines come from: the manifest's cloud section.
type Cloud struct {
	Provider string `json:"provider"`
	// Where one of these lists is empty, a group may use any name.
	AZs      []CloudItem `json:"azs,omitempty"`
	VMTypes  []CloudItem `json:"vm_types,omitempty"`
	Networks []CloudItem `json:"networks,omitempty"`
	// Timeout bounds each call to the provider, and the wait for a new machine to answer.
	Timeout time.Duration `json:"timeout"`

	// Dir is the absolute folder in which the local provider keeps its machines.
	Dir string `json:"-"`
	// Run is the command provider's program. Renderer.Cloud fills in its env.
	Run *Command `json:"run,omitempty"`
	// Project, Group and one of Zone and Region name a managed instance group.
	Project string `json:"project,omitempty"`
	Zone    string `json:"zone,omitempty"`
	Region  string `json:"region,omitempty"`
	Group   string `json:"group,omitempty"`
}

// CloudItem is a zone, a type of machine or a network.
type CloudItem struct {
	Name string `json:"name"`
	// Properties is the entry's cloud_properties, which only the provider understands.
	Properties json.RawMessage `json:"cloud_properties,omitempty"`
}

// Machines is what a group wants of a provider.
//
// Until Deployment.Place gives them machines, its hosts are named by their
// indexes and are Pending, or with Autoscaled there are none.
type Machines struct {
	// Cloud is the top-level section with the group's overrides.
	Cloud Cloud `json:"cloud"`
	// Autoscaled says that the provider decides the number and the names.
	Autoscaled bool        `json:"autoscaled,omitempty"`
	VMType     CloudItem   `json:"vm_type,omitzero"`
	AZs        []CloudItem `json:"azs,omitempty"`
	Networks   []CloudItem `json:"networks,omitempty"`
	// DiskMB is the size of each instance's persistent disk, or 0 for none.
	DiskMB int `json:"disk_mb,omitempty"`
	// Connection is the top-level section with the group's overrides.
	Connection Connection `json:"connection"`
}

// Placement is what is known of the machine that an instance is on.
type Placement struct {
	// Name is the host's. It is the index, unless the group is autoscaled.
	Name string `json:"name"`
	// Machine is the provider's name for it, and is empty if it does not exist yet.
	Machine string `json:"machine,omitempty"`
	Address string `json:"address,omitempty"`
	Port    int    `json:"port,omitempty"`
	AZ      string `json:"az,omitempty"`
	// Dir is set for a machine that is a folder on this one. Its work runs locally, and its dests stay inside.
	Dir string `json:"dir,omitempty"`
	// Disk is the folder of its persistent disk.
	Disk string `json:"disk,omitempty"`
}
