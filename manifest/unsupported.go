package manifest

import (
	"maps"
	"slices"
	"strings"
)

// reserved is all that a manifest can say and this version cannot do.
// To build a feature, take it out of here and put it in the schema.
var reserved = struct {
	// keys are by the schema's definition, and values by key.
	keys   map[string][]string
	values map[string]string
	// autoWatch and machines have no key or value of their own.
	autoWatch, machines string
}{
	keys: map[string][]string{
		"":                   {"cloud", "pauses"},
		"/definitions/group": {"cloud", "pauses", "migrated_from"},
		"/definitions/pool":  {"swarm"},
		"/definitions/gate":  {"kafka", "zookeeper", "etcd", "swarm", "prometheus"},
	},
	values: map[string]string{
		"on_failure": "rollback", "vm_strategy": "create-swap-delete", "lifecycle": "errand", "instances": "provider",
	},
	autoWatch: "auto",
	machines:  "instances without hosts or inventory",
}

func unsupported(what string) string {
	return what + " is not supported by this version of fleetplan"
}

// ignoreBOSHKeys notes the keys of a map that only BOSH uses, and leaves them out of the bundle.
func (c *compiler) ignoreBOSHKeys(n *node, definition string) {
	if !n.usable() {
		return
	}
	known := definitionAt(definition).Properties
	for _, child := range n.children {
		if child.inList || !known[child.key].DoNotSuggest {
			continue
		}
		child.omitted = true
		if _, seen := c.ignored[child.key]; !seen {
			c.ignored[child.key] = n.keyPos(child)
		}
	}
}

func (c *compiler) warnOfIgnored() {
	if keys := slices.Sorted(maps.Keys(c.ignored)); len(keys) > 0 {
		c.warnings.Addf(c.ignored[keys[0]], "these BOSH keys have no effect: %s", strings.Join(keys, ", "))
	}
}
