// Package loop runs decisions as a single-threaded state machine: results go
// in, and typed operations and timers come out.
//
// The machine is written as tasks, which are coroutines. Exactly one runs at a
// time, and only until it waits, so they share state without locks. Given the
// same results at the same times, they do the same things in the same order.
// All I/O, goroutines and clocks belong to the Driver.
package loop

import (
	"cmp"
	"container/heap"
	"context"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"
)

// Driver carries out a machine's operations, and keeps its time.
type Driver interface {
	Now() time.Time
	// Start begins an operation, and does not wait for it.
	Start(*Op)
	// Next returns an operation that has ended, or nil once the deadline has
	// come. A zero deadline never comes. An error ends the machine where it stands.
	Next(deadline time.Time) (*Op, error)
}

// Op is one operation that a task waits for.
type Op struct {
	// Request is the operation's typed argument.
	Request any
	// Perform carries it out, and keeps the result for the task.
	Perform func(context.Context)

	task *Task
}

type machine struct {
	driver Driver
	ready  []*Task
	// waiting tasks have a condition, which is asked after every step. Sleepers have none, and cost nothing.
	waiting   []*Task
	sleepers  sleepers
	sleeps    uint64
	all, idle []*Task
}

// Run runs main and the tasks that it starts, until main returns or the driver
// fails. Other tasks are then abandoned, so their deferred calls must not wait.
func Run(driver Driver, main func(*Task)) error {
	m := &machine{driver: driver}
	defer func() {
		for _, task := range m.all {
			task.abandon()
		}
	}()
	first := m.spawn(main)
	for {
		for len(m.ready) > 0 {
			task := m.ready[0]
			m.ready = m.ready[1:]
			if task.resume(); first.body == nil {
				return nil
			}
		}
		deadline := m.wake()
		if len(m.ready) > 0 {
			continue
		}
		op, err := driver.Next(deadline)
		if err != nil {
			return err
		}
		if op != nil {
			m.ready = append(m.ready, op.task)
		}
	}
}

// wake readies the tasks whose wait is over, and returns the others' earliest deadline.
func (m *machine) wake() (earliest time.Time) {
	now := m.driver.Now()
	for len(m.sleepers) > 0 && !now.Before(m.sleepers[0].deadline) {
		m.ready = append(m.ready, heap.Pop(&m.sleepers).(*Task))
	}
	if len(m.sleepers) > 0 {
		earliest = m.sleepers[0].deadline
	}
	m.waiting = slices.DeleteFunc(m.waiting, func(task *Task) bool {
		timed := !task.deadline.IsZero()
		if timed && !now.Before(task.deadline) || task.condition() {
			m.ready = append(m.ready, task)
			return true
		}
		if timed && (earliest.IsZero() || task.deadline.Before(earliest)) {
			earliest = task.deadline
		}
		return false
	})
	return earliest
}

// sleepers is a heap: the earliest deadline first, and of equal ones the first to sleep.
type sleepers []*Task

func (s sleepers) Len() int       { return len(s) }
func (s sleepers) Swap(i, j int)  { s[i], s[j] = s[j], s[i] }
func (s *sleepers) Push(task any) { *s = append(*s, task.(*Task)) }

func (s sleepers) Less(i, j int) bool {
	return cmp.Or(s[i].deadline.Compare(s[j].deadline), cmp.Compare(s[i].sleep, s[j].sleep)) < 0
}

func (s *sleepers) Pop() any {
	last := (*s)[len(*s)-1]
	*s = (*s)[:len(*s)-1]
	return last
}

// abandoned unwinds the stack of a task that will never be resumed.
type abandoned struct{}

// spawn reuses the coroutine of a task that has ended, whose stack has grown already.
func (m *machine) spawn(body func(*Task)) *Task {
	var task *Task
	if last := len(m.idle) - 1; last >= 0 {
		task, m.idle = m.idle[last], m.idle[:last]
	} else {
		task = m.newTask()
	}
	task.body, m.ready = body, append(m.ready, task)
	return task
}

func (m *machine) newTask() *Task {
	task := &Task{machine: m}
	task.resume, task.abandon = iter.Pull(func(yield func(struct{}) bool) {
		task.yield = yield
		defer func() {
			// A panic that crosses iter.Pull would lose its stack.
			if cause := recover(); cause != nil && !task.unwinding {
				panic(fmt.Sprintf("%v\n\n%s", cause, debug.Stack()))
			}
		}()
		for {
			task.body(task)
			task.body, m.idle = nil, append(m.idle, task)
			task.suspend()
		}
	})
	m.all = append(m.all, task)
	return task
}
