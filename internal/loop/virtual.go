package loop

import (
	"errors"
	"time"
)

// ErrStuck means that every task of a virtual machine waits for another.
var ErrStuck = errors.New("every task waits, and none has a deadline")

// Virtual drives a machine that makes no calls, on a clock that jumps to the next deadline.
func Virtual(start time.Time) Driver { return &virtual{now: start} }

type virtual struct{ now time.Time }

func (v *virtual) Now() time.Time { return v.now }

func (*virtual) Start(*Op) { panic("loop: a virtual machine makes no calls") }

func (v *virtual) Next(deadline time.Time) (*Op, error) {
	if deadline.IsZero() {
		return nil, ErrStuck
	}
	v.now = deadline
	return nil, nil
}
