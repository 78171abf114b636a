package roster

// Standing is what an instance adds to its group's capacity.
type Standing int

const (
	// Working instances are in service.
	Working Standing = iota
	// Unproven instances run no known revision and fail the new one's checks.
	// Such a host is usually empty, but may serve in a way that fleetplan cannot see.
	Unproven
	// Broken instances are out of a pool, unreachable, or fail the checks of the revision that they run.
	Broken
)

// Capacity counts the instances of a group that may be serving.
type Capacity struct {
	Floor    int
	Working  int
	Unproven int
}

// Add counts an instance.
func (c *Capacity) Add(s Standing) {
	switch s {
	case Working:
		c.Working++
	case Unproven:
		c.Unproven++
	case Broken:
	}
}

// Take removes an instance, unless that would break the floor.
//
// Unproven instances never hold the floor up for a working one. They do for
// each other, so that a first deploy keeps the floor's pace and cannot deadlock.
func (c *Capacity) Take(s Standing) bool {
	switch s {
	case Working:
		if c.Working <= c.Floor {
			return false
		}
		c.Working--
	case Unproven:
		if c.Working+c.Unproven <= c.Floor {
			return false
		}
		c.Unproven--
	case Broken:
	}
	return true
}
