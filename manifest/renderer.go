package manifest

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fleetplan/fleetplan/internal/diag"
)

// Renderer fills in a deployment's templates. It reads no clock, file or
// network, and is safe for concurrent use. What it returns may be shared
// between instances, and must not be changed.
type Renderer struct {
	deployment *Deployment
	groups     map[string]*renderedGroup

	mutex sync.Mutex
	memos map[memoKey]*memo
}

type renderedGroup struct {
	instances   []Instance
	lowestIndex int
	// peers is the group as .Groups shows it.
	peers func() []any
}

// Renderer returns a renderer for one assignment of indexes, by instance ID.
// An instance that has none there gets its pinned one, or else its place in its group.
func (d *Deployment) Renderer(indexes map[string]int) *Renderer {
	r := &Renderer{deployment: d, groups: map[string]*renderedGroup{}, memos: map[memoKey]*memo{}}
	for _, g := range d.Groups {
		group := &renderedGroup{instances: make([]Instance, len(g.Hosts))}
		for i := range g.Hosts {
			host := &g.Hosts[i]
			index, known := indexes[g.ID(host.Name)]
			if !known {
				index = *cmp.Or(host.Index, &i)
			}
			if group.instances[i] = (Instance{Group: g, Host: host, Index: index}); i == 0 || index < group.lowestIndex {
				group.lowestIndex = index
			}
		}
		group.peers = sync.OnceValue(func() []any {
			peers := make([]any, len(group.instances))
			for i := range peers {
				peers[i] = peerData{r, &group.instances[i]}
			}
			return peers
		})
		r.groups[g.Name] = group
	}
	return r
}

// Instances returns a group's instances in natural order of name.
func (r *Renderer) Instances(g *Group) []Instance {
	if group := r.groups[g.Name]; group != nil {
		return slices.Clone(group.instances)
	}
	return nil
}

func (r *Renderer) isBootstrap(instance *Instance) bool {
	group := r.groups[instance.Group.Name]
	return group != nil && group.lowestIndex == instance.Index
}

// Jobs renders an instance's jobs so that they can be shown and stored. Secrets
// stay placeholders, and so does .Instance.Dir unless the manifest gives it in full.
func (r *Renderer) Jobs(instance Instance) ([]Job, error) {
	return r.jobs(instance, func(job *Job) (Job, error) {
		public, err := r.publicJob(&instance, job)
		return public.Job, err
	})
}

// Reveal renders an instance's jobs as its host gets them, given the host's
// real dir. Their digests are those that Jobs gives.
func (r *Renderer) Reveal(instance Instance, dir string) ([]Job, error) {
	return r.jobs(instance, func(job *Job) (Job, error) { return r.revealedJob(&instance, job, dir) })
}

func (r *Renderer) jobs(instance Instance, render func(*Job) (Job, error)) ([]Job, error) {
	jobs := make([]Job, len(instance.Group.Jobs))
	var problems diag.List
	for i := range jobs {
		var err error
		jobs[i], err = render(&instance.Group.Jobs[i])
		problems.Add(err)
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	return jobs, nil
}

// Connection returns an instance's connection with its dir rendered.
func (r *Renderer) Connection(instance Instance) (Connection, error) {
	connection := instance.Host.Connection
	dir, err := r.writtenDir(&instance)
	if connection.Local && connection.dir != nil && !filepath.IsAbs(dir) {
		dir = filepath.Join(connection.dir.folder, dir)
	}
	connection.Dir, connection.dir = dir, nil
	return connection, err
}

func (r *Renderer) writtenDir(instance *Instance) (string, error) {
	connection := &instance.Host.Connection
	if connection.dir == nil {
		return connection.Dir, nil
	}
	p := pass{scope: scope{renderer: r, instance: instance, forDir: true}}
	dir := p.text(connection.dir.text, "")
	return dir, p.problems.Err()
}

// Server returns an instance's name in a pool.
func (r *Renderer) Server(pool Pool, instance Instance) (string, error) {
	if pool.server == nil {
		if err := pool.serverRule()(instance.Host.Name); err != nil {
			return "", diag.Errorf(pool.pos, "the name of %s %v; give the pool a server", instance.ID(), err)
		}
		return instance.Host.Name, nil
	}
	p := pass{scope: scope{renderer: r, instance: &instance}}
	server := p.text(pool.server, "")
	if p.withheld {
		p.problems.Addf(pool.server.pos, "server can use %s only where connection.dir is absolute", unknownDir)
	}
	return server, p.problems.Err()
}

// Pool renders a pool, with its secrets. A socket on the controller becomes an absolute path.
func (r *Renderer) Pool(pool Pool) (Pool, error) {
	p := pass{scope: scope{renderer: r}, reveal: true}
	if commands := pool.Command; commands != nil {
		pool.Command = &CommandPool{Drain: *p.command(&commands.Drain), Enable: *p.command(&commands.Enable), Members: p.command(commands.Members)}
	}
	if h := pool.HAProxy; h != nil && pool.RunOn == OnController && strings.Contains(h.Socket, "/") && !filepath.IsAbs(h.Socket) {
		pool.HAProxy = &HAProxyPool{Socket: filepath.Join(pool.folder, h.Socket), Backend: h.Backend}
	}
	return pool, p.problems.Err()
}

// Gate renders one of a group's gates, with its secrets.
func (r *Renderer) Gate(_ *Group, gate Gate) (Gate, error) {
	p := pass{scope: scope{renderer: r}, reveal: true}
	gate.Check = p.check(gate.Check)
	return gate, p.problems.Err()
}

// Hook renders a hook, with its secrets, for the instance that runs it and that
// host's real dir. For the controller, on is nil.
func (r *Renderer) Hook(hook Step, on *Instance, dir string) (Step, error) {
	p := pass{scope: scope{renderer: r, instance: on, hostDir: dir}, reveal: true}
	hook = p.step(hook)
	return hook, p.problems.Err()
}
