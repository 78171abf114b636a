package ledger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
)

// Record is what belongs to a whole deployment. Its anchors and the state store each keep a copy.
type Record struct {
	Format int `json:"format"`
	// Epoch is the writer's lease and Serial counts its writes, so the greater pair is the newer record.
	Epoch  uint64 `json:"epoch"`
	Serial uint64 `json:"serial"`
	// Revision is the last that a run set out to deploy, and Overrides are the safeguards that it waived.
	Revision  string   `json:"revision,omitempty"`
	Overrides []string `json:"overrides,omitempty"`
	// Verified are the revisions that the whole fleet has been seen to run, oldest first. A rollback drops those it undoes.
	Verified []string `json:"verified,omitempty"`
	// Rollback is the target of a rollback that has not finished.
	Rollback string `json:"rollback,omitempty"`

	Members map[string]Member `json:"members,omitempty"`
	// Hooks are by ID.
	Hooks   map[string]Hook `json:"hooks,omitempty"`
	Restart *Restart        `json:"restart,omitempty"`
}

// Member is an instance that has been seen.
type Member struct {
	Index int `json:"index"`
	// Root is where its ledger is.
	Root string `json:"root,omitempty"`
	// Drained speaks for the ledger where that is lost or out of reach.
	Drained bool `json:"drained,omitempty"`
}

// Hook is the last run of a before or after hook.
type Hook struct {
	Key  string `json:"key"`
	Done bool   `json:"done,omitempty"`
	Started
}

// Restart is a requested restart that has not reached every instance yet.
type Restart struct {
	ID string `json:"id"`
	// Request tells whether a later command asks for the same restart.
	Request string `json:"request"`
}

// NewRecord returns the record of a deployment that has never run.
func NewRecord() *Record {
	return &Record{Format: Format, Members: map[string]Member{}, Hooks: map[string]Hook{}}
}

// ParseRecord returns nil for empty data.
func ParseRecord(data []byte) (*Record, error) {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, nil
	}
	record := NewRecord()
	record.Format = 0
	err := json.Unmarshal(data, record)
	if err = checkFormat(record.Format, err); err != nil {
		return nil, fmt.Errorf("the deployment's record %w", err)
	}
	return record, nil
}

// Encode returns the record as one line.
func (r *Record) Encode() []byte { return append(encode(r), '\n') }

// NewerThan says whether r was written after other. A nil record is the oldest.
func (r *Record) NewerThan(other *Record) bool {
	if r == nil || other == nil {
		return r != nil
	}
	return cmp.Or(cmp.Compare(r.Epoch, other.Epoch), cmp.Compare(r.Serial, other.Serial)) > 0
}
