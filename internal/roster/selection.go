package roster

import (
	"path"
	"strings"

	"github.com/fleetplan/fleetplan/internal/diag"
	"github.com/fleetplan/fleetplan/manifest"
)

// Choice is what a run's flags make of an instance.
type Choice int

const (
	// Selected instances are brought up to date.
	Selected Choice = iota
	// Unselected instances are left alone, but must be reachable and sound.
	Unselected
	// Excluded instances are left alone, and count against floors and gates only.
	Excluded
)

// Selection is the result of --instances and --exclude. The zero value selects everything.
type Selection struct {
	ranks    map[string]int
	excluded map[string]int
}

// Select matches terms, each a group, a host, an ID or a glob of one, against the deployment.
func Select(d *manifest.Deployment, instances, exclude []string) (Selection, error) {
	var problems diag.List
	s := Selection{excluded: match(d, "--exclude", exclude, &problems)}
	if len(instances) > 0 {
		s.ranks = match(d, "--instances", instances, &problems)
	}
	return s, problems.Err()
}

// Of returns the choice for an instance's ID.
func (s Selection) Of(id string) Choice {
	if _, excluded := s.excluded[id]; excluded {
		return Excluded
	}
	if _, named := s.ranks[id]; s.ranks != nil && !named {
		return Unselected
	}
	return Selected
}

// Rank is the position of the first term that selects the instance.
func (s Selection) Rank(id string) int { return s.ranks[id] }

func match(d *manifest.Deployment, flag string, terms []string, problems *diag.List) map[string]int {
	ranks := map[string]int{}
	for rank, term := range terms {
		if _, err := path.Match(term, ""); err != nil || strings.TrimSpace(term) == "" {
			problems.Addf(diag.Pos{File: flag}, "%q is not a group, a host or a glob", term)
			continue
		}
		found := false
		for _, group := range d.Groups {
			wholeGroup := matches(term, group.Name)
			for _, host := range group.Hosts {
				id := group.ID(host.Name)
				if !wholeGroup && !matches(term, host.Name) && !matches(term, id) {
					continue
				}
				found = true
				if _, ranked := ranks[id]; !ranked {
					ranks[id] = rank
				}
			}
		}
		if !found {
			problems.Addf(diag.Pos{File: flag}, "%q matches no instance%s", term, diag.DidYouMean(term, names(d)))
		}
	}
	return ranks
}

func matches(term, name string) bool {
	matched, _ := path.Match(term, name)
	return matched || term == name
}

func names(d *manifest.Deployment) []string {
	var all []string
	for _, group := range d.Groups {
		all = append(all, group.Name)
		for _, host := range group.Hosts {
			all = append(all, host.Name, group.ID(host.Name))
		}
	}
	return all
}
