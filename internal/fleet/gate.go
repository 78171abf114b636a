package fleet

import "context"

// Gate judges whether a cluster can do without some members. An error is never a pass.
type Gate interface {
	// Check is given every member that is about to leave or is in flight. With
	// none, it asks whether the cluster is in sync.
	Check(ctx context.Context, leaving []Member) (Verdict, error)
}

// Member is one member of a cluster, however it is run.
type Member struct {
	Name    string
	Address string
}

// Verdict is a gate's answer.
type Verdict struct {
	Open bool
	// Why says what keeps the gate shut.
	Why string
}
