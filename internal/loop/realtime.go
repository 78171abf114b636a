package loop

import (
	"context"
	"time"
)

// Realtime drives a machine on the wall clock, with a goroutine for each
// operation. Ending the context ends the machine and its operations.
func Realtime(ctx context.Context) Driver {
	return &realtime{ctx: ctx, ended: make(chan *Op)}
}

type realtime struct {
	ctx   context.Context
	ended chan *Op
}

func (*realtime) Now() time.Time { return time.Now() }

func (r *realtime) Start(op *Op) {
	go func() {
		op.Perform(r.ctx)
		select {
		case r.ended <- op:
		case <-r.ctx.Done():
		}
	}()
}

func (r *realtime) Next(deadline time.Time) (op *Op, err error) {
	var timeout <-chan time.Time
	if !deadline.IsZero() {
		timeout = time.After(time.Until(deadline))
	}
	select {
	case op = <-r.ended:
	case <-timeout:
	case <-r.ctx.Done():
	}
	return op, r.ctx.Err()
}
