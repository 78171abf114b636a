package manifest

import (
	"maps"
	"slices"
	"strings"
)

// ignoreBOSHKeys notes the keys of a map that only BOSH uses, and leaves them out of the bundle.
func (c *compiler) ignoreBOSHKeys(n *node, definition string) {
	if !n.usable() {
		return
	}
	known := definitionAt(definition).Properties
	for _, child := range n.children {
		if !child.inList && known[child.key].DoNotSuggest {
			c.ignore(n, child.key)
		}
	}
}

func (c *compiler) ignore(n *node, keys ...string) {
	for _, key := range keys {
		child := n.child(key)
		if child == nil {
			continue
		}
		child.omitted = true
		if _, seen := c.ignored[key]; !seen {
			c.ignored[key] = n.keyPos(child)
		}
	}
}

func (c *compiler) warnOfIgnored() {
	if keys := slices.Sorted(maps.Keys(c.ignored)); len(keys) > 0 {
		c.warnings.Addf(c.ignored[keys[0]], "these BOSH keys have no effect: %s", strings.Join(keys, ", "))
	}
}
