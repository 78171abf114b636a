package manifest

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"sync"

	"github.com/fleetplan/fleetplan/internal/tmplfunc"
)

// The placeholders that are not secrets. No variable's name starts with a dot.
const (
	unknownDir    = ".Instance.Dir"
	unknownDigest = ".Job.Digest"
)

// facts is a set of the things that differ from one instance's scope to the next.
type facts uint8

const (
	// factIdentity is a name, an index or an address, which no two instances share.
	factIdentity facts = 1 << iota
	factAZ
	factLabels
	factBootstrap
	factDir
	factDigest
)

// scope is the data of a template. It notes which facts are read, so that a
// result can serve every instance that agrees on those.
type scope struct {
	renderer *Renderer
	// instance and job are nil where there is none.
	instance *Instance
	job      *Job
	// digest is empty while it is being worked out.
	digest string
	// hostDir is the instance's real dir, if known. It shows, as secrets do, only while revealing.
	hostDir   string
	revealing bool
	// forDir says that the template is the dir's own, which sees nothing that may need a dir.
	forDir bool
	read   facts
}

func (s *scope) Keys() []string {
	keys := []string{"Deployment", "Groups", "Instance", "Job", "Properties"}
	return slices.DeleteFunc(keys, func(key string) bool { _, ok := s.Get(key); return !ok })
}

func (s *scope) Get(key string) (any, bool) {
	switch {
	case key == "Deployment":
		return s.renderer.deployment.Name, true
	case key == "Groups" && !s.forDir:
		return groupsData{s.renderer}, true
	case key == "Instance" && s.instance != nil:
		return ownData{s}, true
	case key == "Job" && s.job != nil:
		return jobData{s}, true
	case key == "Properties" && s.job != nil && s.revealing:
		return s.job.source.revealed(), true
	case key == "Properties" && s.job != nil:
		return s.job.source.public, true
	}
	return nil, false
}

// dir is .Instance.Dir. Only the host can say what one that is not absolute comes to.
func (s *scope) dir() any {
	if dir := s.renderer.absoluteDir(s.instance); dir != "" {
		return dir
	}
	if s.revealing && s.hostDir != "" {
		return s.hostDir
	}
	return tmplfunc.Placeholder(unknownDir, unknownDir)
}

type jobData struct{ *scope }

func (jobData) Keys() []string { return []string{"Digest", "Name", "Version"} }

func (j jobData) Get(key string) (any, bool) {
	switch key {
	case "Name":
		return j.job.Name, true
	case "Version":
		return j.job.Version, true
	case "Digest":
		if j.read |= factDigest; j.digest == "" {
			return tmplfunc.Placeholder(unknownDigest, unknownDigest), true
		}
		return j.digest, true
	}
	return nil, false
}

type groupsData struct{ renderer *Renderer }

func (g groupsData) Keys() []string { return slices.Sorted(maps.Keys(g.renderer.groups)) }

func (g groupsData) Get(name string) (any, bool) {
	if group := g.renderer.groups[name]; group != nil {
		return group.peers(), true
	}
	return nil, false
}

var (
	instanceKeys  = []string{"AZ", "Address", "Bootstrap", "Dir", "Disk", "Index", "Labels", "Name"}
	keysButDir    = slices.DeleteFunc(slices.Clone(instanceKeys), func(key string) bool { return key == "Dir" })
	instanceFacts = map[string]facts{
		"Name": factIdentity, "Index": factIdentity, "Address": factIdentity,
		"AZ": factAZ, "Labels": factLabels, "Bootstrap": factBootstrap, "Dir": factDir,
	}
)

// peerData is an instance in .Groups. It has a Dir only if that is absolute.
type peerData struct {
	renderer *Renderer
	*Instance
}

func (p peerData) Keys() []string {
	if p.renderer.absoluteDir(p.Instance) == "" {
		return keysButDir
	}
	return instanceKeys
}

func (p peerData) Get(key string) (any, bool) {
	switch key {
	case "Name":
		return p.Host.Name, true
	case "Index":
		return tmplfunc.Int(int64(p.Index)), true
	case "Address":
		return p.Address(), true
	case "AZ":
		return p.Host.AZ, true
	case "Bootstrap":
		return tmplfunc.BoolOf(p.renderer.isBootstrap(p.Instance)), true
	case "Disk":
		return "", true
	case "Dir":
		dir := p.renderer.absoluteDir(p.Instance)
		return dir, dir != ""
	case "Labels":
		labels := make(map[string]any, len(p.Host.Labels))
		for name, value := range p.Host.Labels {
			labels[name] = value
		}
		return labels, true
	}
	return nil, false
}

// ownData is .Instance.
type ownData struct{ *scope }

func (o ownData) Keys() []string {
	if o.forDir {
		return keysButDir
	}
	return instanceKeys
}

func (o ownData) Get(key string) (any, bool) {
	o.read |= instanceFacts[key]
	switch {
	case key != "Dir":
		return peerData{o.renderer, o.instance}.Get(key)
	case o.forDir:
		return nil, false
	}
	return o.dir(), true
}

func (r *Renderer) absoluteDir(instance *Instance) string {
	if dir, err := r.writtenDir(instance); err == nil && path.IsAbs(dir) {
		return path.Clean(dir)
	}
	return ""
}

// describe returns a string that is equal for scopes that agree on some facts.
func (s *scope) describe(which facts) string {
	var key []byte
	if which&factDigest != 0 {
		key = strconv.AppendQuote(key, s.digest)
	}
	if which&^factDigest == 0 || s.instance == nil {
		return string(key)
	}
	if which&factAZ != 0 {
		key = strconv.AppendQuote(key, s.instance.Host.AZ)
	}
	if which&factLabels != 0 {
		key = fmt.Appendf(key, "%q", s.instance.Host.Labels)
	}
	if which&factBootstrap != 0 {
		key = strconv.AppendBool(key, s.renderer.isBootstrap(s.instance))
	}
	if which&factDir != 0 {
		key = strconv.AppendQuote(key, tmplfunc.Describe(s.dir()))
	}
	return string(key)
}

// mostResults bounds a memo, since a label or a dir may differ for every instance.
const mostResults = 1024

// memo holds the results of one template or job, by the values of the facts that any of them read.
type memo struct {
	sync.Mutex
	facts   facts
	results map[string]memoResult
}

type memoResult struct {
	value any
	read  facts
}

type memoKey struct {
	subject   any
	revealing bool
}

// remember returns what compute gives in a scope, without calling it if an earlier result will do.
func remember[T any](s *scope, subject any, compute func() (T, error)) (T, error) {
	m := s.renderer.memo(memoKey{subject, s.revealing})
	if known, ok := m.find(s); ok {
		s.read |= known.read
		return known.value.(T), nil
	}
	outer := s.read
	s.read = 0
	value, err := compute()
	if err == nil && s.read&factIdentity == 0 {
		m.keep(s, memoResult{value, s.read})
	}
	s.read |= outer
	return value, err
}

func (r *Renderer) memo(key memoKey) *memo {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.memos[key] == nil {
		r.memos[key] = &memo{results: map[string]memoResult{}}
	}
	return r.memos[key]
}

func (m *memo) find(s *scope) (memoResult, bool) {
	m.Lock()
	defer m.Unlock()
	known, ok := m.results[s.describe(m.facts)]
	return known, ok
}

func (m *memo) keep(s *scope, result memoResult) {
	m.Lock()
	defer m.Unlock()
	if result.read&^m.facts != 0 {
		m.facts |= result.read
		clear(m.results)
	}
	if len(m.results) < mostResults {
		m.results[s.describe(m.facts)] = result
	}
}
