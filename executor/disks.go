package executor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetplan/fleetplan/internal/diag"
	"github.com/fleetplan/fleetplan/internal/fleet"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/natural"
	"github.com/fleetplan/fleetplan/manifest"
)

// settleDisk gives a member whose jobs are stopped the disk that its group asks for.
//
// The data is always on the newest active disk. A copy becomes active only once it is
// complete, and is made anew on every try, since the jobs may have run in between.
func (r *run) settleDisk(t *loop.Task, m *member) *Failure {
	h, size := m.holding, m.Group.Machines.DiskMB
	disk := activeDisk(h.disks)
	fits := func(d fleet.Disk) bool { return d.SizeMB == size && d.AZ == h.machine.AZ.Name }
	var changes []fleet.DiskChange
	var keep fleet.Disk
	switch {
	case size == 0:
	case disk != nil && fits(*disk):
		keep = *disk
	default:
		keep = fleet.Disk{Name: h.nextName(m.id, diskKind), Instance: m.id, SizeMB: size, AZ: h.machine.AZ.Name}
		if last := len(h.disks) - 1; disk != nil && h.disks[last].Role == fleet.DiskSpare && fits(h.disks[last]) {
			keep = h.disks[last]
		}
		if disk != nil {
			keep.Role = fleet.DiskSpare
			changes = append(changes, fleet.DiskChange{Action: fleet.DiskPut, Disk: keep}, fleet.DiskChange{Action: fleet.DiskCopy, Disk: keep, From: disk.Name})
		}
		keep.Role = fleet.DiskActive
		changes = append(changes, fleet.DiskChange{Action: fleet.DiskPut, Disk: keep})
	}
	if size > 0 && keep.Machine != h.machine.Name {
		keep.Machine = h.machine.Name
		changes = append(changes, fleet.DiskChange{Action: fleet.DiskAttach, Disk: keep})
	}
	return r.changeDisks(t, m, append(changes, orphaning(h.disks, keep.Name)...))
}

// orphaning detaches and orphans every disk but the named one.
func orphaning(disks []fleet.Disk, keep string) (changes []fleet.DiskChange) {
	for _, disk := range disks {
		if disk.Name == keep {
			continue
		}
		if disk.Machine != "" {
			disk.Machine = ""
			changes = append(changes, fleet.DiskChange{Action: fleet.DiskAttach, Disk: disk})
		}
		disk.Role = fleet.DiskOrphaned
		changes = append(changes, fleet.DiskChange{Action: fleet.DiskPut, Disk: disk})
	}
	return changes
}

func (r *run) changeDisks(t *loop.Task, m *member, changes []fleet.DiskChange) *Failure {
	h := m.holding
	for _, c := range changes {
		c.Scope = h.scope
		what := describeDiskChange(c)
		r.waiting(m.place(), PhaseDisk, t.Now().Add(m.providerTimeout()), "the provider to %s", what)
		if _, err := change(r, t, m.place(), PhaseDisk, h.Disk, c); err != nil {
			return r.failure(m.place(), PhaseDisk, "the provider did not %s: %v", what, err)
		}
		h.disks = slices.DeleteFunc(h.disks, func(d fleet.Disk) bool { return d.Name == c.Disk.Name })
		if c.Disk.Role == fleet.DiskOrphaned {
			h.listing.Disks = append(h.listing.Disks, c.Disk)
			r.orphaned = append(r.orphaned, c.Disk.Name)
		} else {
			h.disks = append(h.disks, c.Disk)
		}
		slices.SortFunc(h.disks, func(a, b fleet.Disk) int { return byGeneration(a.Name, b.Name) })
		r.noteHolding(m.id, h)
		r.tell(m.place(), Event{Type: MachineChanged, Phase: PhaseDisk, Message: "had the provider " + what})
	}
	return nil
}

func describeDiskChange(c fleet.DiskChange) string {
	switch disk := c.Disk; {
	case c.Action == fleet.DiskCopy:
		return fmt.Sprintf("copy disk %s to %s", c.From, disk.Name)
	case c.Action == fleet.DiskDelete:
		return "delete disk " + disk.Name
	case c.Action == fleet.DiskAttach && disk.Machine == "":
		return "detach disk " + disk.Name
	case c.Action == fleet.DiskAttach:
		return "attach disk " + disk.Name
	case disk.Role == fleet.DiskOrphaned:
		return "orphan disk " + disk.Name
	default:
		return fmt.Sprintf("ready %s disk %s of %d MB", disk.Role, disk.Name, disk.SizeMB)
	}
}

// Disk is a persistent disk.
type Disk struct {
	Name string `json:"name"`
	// Instance is the one that it belongs to or, if it is orphaned, belonged to.
	Instance string `json:"instance"`
	SizeMB   int    `json:"size_mb"`
	AZ       string `json:"az,omitempty"`
	// Machine is the one that it is attached to, if any.
	Machine  string `json:"machine,omitempty"`
	Orphaned bool   `json:"orphaned"`
}

// DiskRequest is about an orphaned disk. The zero value changes nothing.
type DiskRequest struct {
	Disk string
	// AttachTo is the ID of the instance that is to have it, from its next deploy on. If it is empty, the disk is deleted.
	AttachTo string
}

// Disks carries out the request, under the lease, and lists the deployment's disks in the result. Errors are as for Deploy.
func Disks(ctx context.Context, d *manifest.Deployment, request DiskRequest, opts Options) (*Result, error) {
	return start(ctx, d, opts, func(r *run, t *loop.Task) {
		switch {
		case !r.locate(t):
		case request.Disk == "":
			r.listDisks(t)
		case r.acquireLease(t):
			if r.locate(t) && r.changeOrphan(t, request) && r.locate(t) {
				if request.AttachTo != "" {
					r.recordDisks(t)
				}
				r.listDisks(t)
			}
			r.releaseLease(t)
		}
	})
}

// recordDisks lets a plan that reads nothing see that a disk waits to be mounted. The whole record is on the hosts, so they are read first.
func (r *run) recordDisks(t *loop.Task) {
	if !r.survey(t) {
		return
	}
	if err := r.commit(t); err != nil {
		r.warn(place{}, "the change was not recorded, so only `plan --refresh` shows it: %v", err)
	}
}

func (r *run) allDisks() map[string]sourcedDisk {
	all := map[string]sourcedDisk{}
	for _, s := range r.estate.sources {
		for _, disk := range s.listing.Disks {
			all[disk.Name] = sourcedDisk{disk, s}
		}
	}
	return all
}

type sourcedDisk struct {
	fleet.Disk
	source *source
}

func (r *run) listDisks(*loop.Task) {
	all := r.allDisks()
	for _, name := range slices.SortedFunc(maps.Keys(all), natural.Compare) {
		d := all[name]
		r.disks = append(r.disks, Disk{Name: name, Instance: d.Instance, SizeMB: d.SizeMB, AZ: d.AZ, Machine: d.Machine, Orphaned: d.Role == fleet.DiskOrphaned})
	}
	r.end(Succeeded, "")
}

func (r *run) changeOrphan(t *loop.Task, request DiskRequest) bool {
	all := r.allDisks()
	disk, found := all[request.Disk]
	m := r.members[request.AttachTo]
	switch {
	case !found:
		return r.reject(fmt.Errorf("there is no disk %q%s", request.Disk, diag.DidYouMean(request.Disk, slices.Sorted(maps.Keys(all)))))
	case disk.Role != fleet.DiskOrphaned:
		return r.reject(fmt.Errorf("disk %s is not orphaned: it belongs to %s", disk.Name, disk.Instance))
	case request.AttachTo != "" && (m == nil || m.holding == nil || m.holding.source != disk.source || m.Group.Machines.DiskMB == 0):
		return r.reject(fmt.Errorf("%s is no instance that has a persistent_disk at this disk's provider; give its ID, as group/index", request.AttachTo))
	case disk.Machine != "" && (m == nil || m.holding.machine == nil || m.holding.machine.Name != disk.Machine):
		return r.reject(fmt.Errorf("disk %s is still mounted on %s, whose jobs may be using it; deploy first, which stops them and mounts its successor", disk.Name, disk.Machine))
	}
	question := fmt.Sprintf("Delete disk %s, and the data of %s on it?", disk.Name, disk.Instance)
	changes := []fleet.DiskChange{{Action: fleet.DiskDelete, Disk: disk.Disk}}
	if m == nil {
		m = &member{Instance: manifest.Instance{Group: &manifest.Group{}}, id: disk.Instance, holding: &holding{source: disk.source}}
	} else {
		// The present disk stays mounted until a deploy has stopped the jobs.
		question, changes = fmt.Sprintf("Give disk %s to %s, and orphan the one that it has?", disk.Name, m.id), nil
		for _, present := range m.holding.disks {
			present.Role = fleet.DiskOrphaned
			changes = append(changes, fleet.DiskChange{Action: fleet.DiskPut, Disk: present})
		}
		disk.Instance, disk.Role = m.id, fleet.DiskActive
		changes = append(changes, fleet.DiskChange{Action: fleet.DiskPut, Disk: disk.Disk})
	}
	if !r.agreed(t, question) {
		r.end(Refused, "it was not confirmed")
		return false
	}
	if failure := r.changeDisks(t, m, changes); failure != nil {
		r.fail(failure)
		r.end(RolloutFailed, failure.Message)
		return false
	}
	return true
}
