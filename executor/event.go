package executor

import (
	"time"

	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

// EventFormat is the version of the JSON form of events and results.
const EventFormat = 1

// Event is one thing that happened. Secrets in it are masked, but text that
// came from a host may hold control characters.
type Event struct {
	Time time.Time `json:"time"`
	Type EventType `json:"type"`
	// Format and Deployment are set on RunStarted.
	Format     int    `json:"format,omitempty"`
	Deployment string `json:"deployment,omitempty"`

	Group    string `json:"group,omitempty"`
	Instance string `json:"instance,omitempty"`
	Job      string `json:"job,omitempty"`
	Phase    Phase  `json:"phase,omitempty"`
	// Message is a lower-case phrase that makes sense after the instance's or the group's name.
	Message string `json:"message,omitempty"`
	// Deadline is when a wait gives up.
	Deadline time.Time `json:"deadline,omitzero"`
	// Changed is set on StepFinished.
	Changed bool `json:"changed,omitempty"`

	Plan    *planner.Plan `json:"plan,omitempty"`
	Batch   *Batch        `json:"batch,omitempty"`
	Failure *Failure      `json:"failure,omitempty"`
	Result  *Result       `json:"result,omitempty"`
	// From and To are the revisions that a Planned event with work leads between. From is nil if the store lacks it.
	From, To *manifest.Deployment `json:"-"`
}

// EventType says what happened. Later releases may add types.
type EventType string

// The types of event.
const (
	RunStarted EventType = "run_started"
	// Planned carries the plan that was made from reading the hosts.
	Planned EventType = "planned"
	// Replanned carries the plan for what is left, after machines have come or gone.
	Replanned EventType = "replanned"
	// Reordered says that an instance goes later than planned.
	Reordered EventType = "reordered"
	// RollingBack begins what on_failure: rollback does. A Planned event follows.
	RollingBack EventType = "rolling_back"
	Paused      EventType = "paused"
	Resumed     EventType = "resumed"
	// MachineChanged follows a change that a provider made to a machine or a disk.
	MachineChanged EventType = "machine_changed"
	// BatchStarted carries a batch, or the part of one that may leave now.
	BatchStarted    EventType = "batch_started"
	InstanceStarted EventType = "instance_started"
	// Waiting says what is awaited, and until when. It belongs to its instance,
	// else its group, else the run, and holds until their next event. Most waits
	// last milliseconds. One is sent again when its last answer changes.
	Waiting EventType = "waiting"
	// WaitEnded ends a wait that no other event of its subject need follow soon.
	WaitEnded EventType = "wait_ended"
	// StepFinished follows a step, a handler or a hook that succeeded. Message is its name.
	StepFinished     EventType = "step_finished"
	Drained          EventType = "drained"
	Healthy          EventType = "healthy"
	Enabled          EventType = "enabled"
	InstanceFinished EventType = "instance_finished"
	// Failed carries a failure of an instance, a group or the run.
	Failed  EventType = "failed"
	Warning EventType = "warning"
	// RunFinished carries the result, and is the last event.
	RunFinished EventType = "run_finished"
)

// Phase is a part of a run or of an instance's turn.
type Phase string

// The phases.
const (
	PhaseLease       Phase = "lease"
	PhasePreflight   Phase = "preflight"
	PhasePlan        Phase = "plan"
	PhasePause       Phase = "pause"
	PhaseMachine     Phase = "machine"
	PhaseDisk        Phase = "disk"
	PhaseStop        Phase = "stop"
	PhaseRollback    Phase = "rollback"
	PhaseHook        Phase = "hook"
	PhaseStage       Phase = "stage"
	PhaseCapacity    Phase = "capacity"
	PhaseGate        Phase = "gate"
	PhaseDrain       Phase = "drain"
	PhaseStep        Phase = "step"
	PhaseHandler     Phase = "handler"
	PhaseWatch       Phase = "watch"
	PhaseLiveVersion Phase = "live_version"
	PhaseEnable      Phase = "enable"
	PhaseRecord      Phase = "record"
	PhaseAssert      Phase = "assert"
)

// Batch is a set of instances that leave together.
type Batch struct {
	// Number counts the group's planned batches from 1. The parts of a split batch share it.
	Number int `json:"number"`
	Of     int `json:"of"`
	// Part counts those parts from 1. It is 0 for a batch that leaves whole.
	Part      int          `json:"part,omitempty"`
	Kind      planner.Kind `json:"kind"`
	Instances []string     `json:"instances"`
}
