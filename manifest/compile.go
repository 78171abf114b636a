package manifest

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetplan/fleetplan/internal/diag"
	"github.com/fleetplan/fleetplan/internal/inventory"
	"github.com/fleetplan/fleetplan/ops"
)

const (
	defaultStepTimeout  = 10 * time.Minute
	defaultGateTimeout  = 10 * time.Minute
	defaultProbeTimeout = 5 * time.Second
	defaultPoolTimeout  = time.Minute
	defaultWatchTime    = 5 * time.Minute
)

// compiler turns a manifest's nodes into a Deployment.
type compiler struct {
	*report
	secrets             *secrets
	environ             []string
	allowMissingSecrets bool
	// stored is the bundle being opened, which stands in for the work tree. It is nil in Load.
	stored *Bundle
	// files are those that the deployment holds, by their names in its bundle.
	files map[string][]byte

	releases    map[string]*jobRelease
	inventories map[string]*inventory.Inventory
	artifacts   map[artifactKey]artifactFile

	missing []ops.Use
	// ignored are the first places of the keys that only BOSH uses.
	ignored map[string]diag.Pos
	// runOns name groups and hosts, and are checked once all are known.
	runOns    []*node
	instances int
	// incomplete says that a property of the job being read was refused.
	incomplete bool
	// templates describes each template with its variables, for the revision.
	templates map[string]bool
}

func newCompiler(secrets *secrets) *compiler {
	return &compiler{
		report: &report{}, secrets: secrets, files: map[string][]byte{},
		releases: map[string]*jobRelease{}, inventories: map[string]*inventory.Inventory{}, artifacts: map[artifactKey]artifactFile{},
		ignored: map[string]diag.Pos{}, templates: map[string]bool{},
	}
}

func (c *compiler) deployment(root *node) *Deployment {
	c.ignoreBOSHKeys(root, "")
	for _, declaration := range root.get("variables").items() {
		c.ignoreBOSHKeys(declaration, "/definitions/variable")
	}
	d := &Deployment{
		Name: root.need("name").text(safeName), Groups: []*Group{},
		Releases: c.readReleases(root.get("releases")),
		Before:   c.hooks(root.get("before")), After: c.hooks(root.get("after")),
		secrets: c.secrets, folder: root.folder.absolute,
	}
	connection := c.connection(root.get("connection"), Connection{})
	update := c.update(root.get("update"), defaultUpdate())
	floor := root.get("update").get("min_available")
	groups := names{}
	for _, n := range root.need("instance_groups").items() {
		g := c.group(n, connection, update)
		groups.claim("group", g.Name, n.get("name"))
		checkFloor(g, cmp.Or(n.get("update").get("min_available"), floor))
		d.Groups = append(d.Groups, g)
	}
	c.checkRunOns(d)
	return d
}

// finish names a deployment that has no problems.
func (c *compiler) finish(d *Deployment, root *node) {
	d.Revision = c.revision(d)
	d.bundle = sync.OnceValue(func() *Bundle { return c.newBundle(d, root) })
}

// names finds the second use of a name.
type names map[string]*node

func (taken names) claim(what, name string, n *node) bool {
	if first := taken[name]; first != nil {
		n.errorf("duplicate %s %q; the first is at %s", what, name, first.pos())
		return false
	}
	if name != "" {
		taken[name] = n
	}
	return true
}

func (c *compiler) group(n *node, connection Connection, update Update) *Group {
	c.ignoreBOSHKeys(n, "/definitions/group")
	g := &Group{
		Name:   n.need("name").text(safeName, notAPlace),
		Update: c.update(n.get("update"), update),
		Pools:  c.pools(n.get("pools")), Gates: c.gates(n.get("gates")),
		Before: c.hooks(n.get("before")), After: c.hooks(n.get("after")),
	}
	g.Hosts = c.hosts(n, g.Name, c.connection(n.get("connection"), connection))
	local := slices.ContainsFunc(g.Hosts, func(h Host) bool { return h.Connection.Local })
	jobs := names{}
	for _, entry := range n.get("jobs").items() {
		job := c.job(entry, local)
		jobs.claim("job", job.Name, entry.get("name"))
		g.Jobs = append(g.Jobs, job)
	}
	return g
}

func defaultUpdate() Update {
	watch := Watch{Max: defaultWatchTime}
	return Update{Canaries: Count{N: 1}, MaxInFlight: []Count{{N: 1}}, CanaryWatch: watch, UpdateWatch: watch, Serial: true}
}

// update lays a section over the one that it inherits from.
func (c *compiler) update(n *node, u Update) Update {
	c.ignoreBOSHKeys(n, "/definitions/update")
	u.Canaries = parsed(n.get("canaries"), u.Canaries, ParseCount)
	if sizes := n.get("max_in_flight").oneOrMany(); len(sizes) > 0 {
		u.MaxInFlight = nil
		for _, size := range sizes {
			u.MaxInFlight = append(u.MaxInFlight, parsed(size, Count{N: 1}, parseBatchSize))
		}
	}
	if window := n.get("window").text(); window != "" {
		u.Sliding = window == "sliding"
	}
	u.CanaryWatch = parsed(n.get("canary_watch_time"), u.CanaryWatch, parseWatch)
	u.UpdateWatch = parsed(n.get("update_watch_time"), u.UpdateWatch, parseWatch)
	u.MinHealthyTime = parsed(n.get("min_healthy_time"), u.MinHealthyTime, ParseDuration)
	u.MaxFailures = parsed(n.get("max_failures"), u.MaxFailures, ParseCount)
	u.MinAvailable = parsed(n.get("min_available"), u.MinAvailable, ParseCount)
	u.Serial = n.get("serial").boolean(u.Serial)
	return u
}

func checkFloor(g *Group, written *node) {
	size := len(g.Hosts)
	if floor := g.Update.MinAvailable.Ceil(size); len(g.Jobs) > 0 && size > 0 && floor >= size {
		written.errorf("min_available %s can never be kept: group %q has %d, so %d at most stay in service while one is updated",
			g.Update.MinAvailable, g.Name, size, size-1)
	}
}

// runOn reads where something runs. Only what belongs to an instance may run on it.
func (c *compiler) runOn(n *node, fallback string, hasInstance bool) string {
	switch place := n.text(notBlank); {
	case place == "":
		return fallback
	case place == OnInstance && !hasInstance:
		n.refuse("run_on cannot be instance here, where there is no one instance; name controller, a group or a host")
		return fallback
	case place != OnInstance && place != OnController:
		c.runOns = append(c.runOns, n)
	}
	return n.Value
}

func (c *compiler) checkRunOns(d *Deployment) {
	// With a group or a host refused, a name that misses may well be right.
	if len(c.runOns) == 0 || slices.ContainsFunc(d.Groups, func(g *Group) bool { return g.Name == "" || g.Hosts == nil }) {
		return
	}
	sizes := map[string]int{OnController: 1}
	for _, g := range d.Groups {
		for _, host := range g.Hosts {
			sizes[host.Name] = 1
		}
	}
	for _, g := range d.Groups {
		sizes[g.Name] = len(g.Hosts)
	}
	for _, n := range c.runOns {
		if size, known := sizes[n.Value]; !known {
			n.refuse("run_on names no group or host: %q%s", n.Value, diag.DidYouMean(n.Value, slices.Collect(maps.Keys(sizes))))
		} else if size == 0 {
			n.refuse("run_on names group %q, which has no hosts", n.Value)
		}
	}
}
