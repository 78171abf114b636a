package manifest

import "slices"

// trialDir stands for a host's dir before any host has been asked.
const trialDir = "/dir"

// tryRendering reports the faults of templates along with all others. Jobs are
// rendered for one instance a group, with their secrets; the planner renders the rest.
func (c *compiler) tryRendering(d *Deployment) {
	r := d.Renderer(nil)
	// A template that reads a group whose hosts were refused would fail for that reason alone.
	if len(r.groups) != len(d.Groups) || slices.ContainsFunc(d.Groups, func(g *Group) bool { return g.Name == "" || g.Hosts == nil }) {
		return
	}
	c.tryHooks(r, d.Before, d.After)
	for _, g := range d.Groups {
		c.tryHooks(r, g.Before, g.After)
		for _, gate := range g.Gates {
			_, err := r.Gate(g, gate)
			c.problems.Add(err)
		}
		instances := r.groups[g.Name].instances
		for _, pool := range g.Pools {
			c.tryPool(r, pool, instances)
		}
		for _, instance := range instances {
			if _, err := r.Connection(instance); err != nil {
				c.problems.Add(err)
				break
			}
		}
		for i, job := range g.Jobs {
			if len(instances) > 0 && !job.source.incomplete {
				_, err := r.revealedJob(&instances[0], &g.Jobs[i], trialDir)
				c.problems.Add(err)
			}
		}
	}
}

func (c *compiler) tryPool(r *Renderer, pool Pool, instances []Instance) {
	_, err := r.Pool(pool)
	c.problems.Add(err)
	holders := map[string]Instance{}
	for _, instance := range instances {
		server, err := r.Server(pool, instance)
		if err != nil {
			c.problems.Add(err)
			return
		}
		// Each instance's own balancer may well call it by the same name.
		if holder, taken := holders[server]; taken && pool.RunOn != OnInstance {
			c.problems.Addf(pool.server.pos, "server is %q for both %s and %s; each instance needs its own", server, holder.ID(), instance.ID())
			return
		}
		holders[server] = instance
	}
}

func (c *compiler) tryHooks(r *Renderer, lists ...[]Step) {
	for _, hook := range slices.Concat(lists...) {
		for _, on := range r.runners(hook.RunOn) {
			if _, err := r.Hook(hook, on, trialDir); err != nil {
				c.problems.Add(err)
				break
			}
		}
	}
}

// runners returns every instance that may run a hook. The controller is nil.
func (r *Renderer) runners(runOn string) []*Instance {
	if runOn == OnController {
		return []*Instance{nil}
	}
	var runners []*Instance
	for _, g := range r.deployment.Groups {
		instances := r.groups[g.Name].instances
		for i := range instances {
			if g.Name == runOn || r.groups[runOn] == nil && instances[i].Host.Name == runOn {
				runners = append(runners, &instances[i])
			}
		}
	}
	return runners
}
