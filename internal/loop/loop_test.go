package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"
)

func virtually(t *testing.T, main func(*Task)) {
	t.Helper()
	if err := Run(Virtual(time.Unix(0, 0)), main); err != nil {
		t.Fatal(err)
	}
}

func TestEachKeepsToItsLimit(t *testing.T) {
	var ends []string
	virtually(t, func(task *Task) {
		Each(task, []int{5, 1, 1, 4}, 2, func(task *Task, seconds int) {
			task.Sleep(time.Duration(seconds) * time.Second)
			ends = append(ends, fmt.Sprintf("%d at %d", seconds, task.Now().Unix()))
		})
	})
	if want := []string{"1 at 1", "1 at 2", "5 at 5", "4 at 6"}; !slices.Equal(ends, want) {
		t.Errorf("%q, want %q", ends, want)
	}
}

func TestStoppingEveryWaitsForWorkUnderWay(t *testing.T) {
	virtually(t, func(task *Task) {
		rounds := 0
		stop := task.Every(10*time.Second, func(task *Task) {
			task.Sleep(2 * time.Second)
			rounds++
		})
		task.Sleep(23 * time.Second)
		stop(task)
		stopped := task.Now().Unix()
		if task.Sleep(time.Hour); rounds != 2 || stopped != 24 {
			t.Errorf("%d rounds, stopped at %d; want 2 and 24", rounds, stopped)
		}
	})
}

func TestSharedWorkBeginsAfterEachCall(t *testing.T) {
	virtually(t, func(task *Task) {
		var shared Shared
		var began []int64
		Each(task, []int{0, 1, 2, 3}, 4, func(task *Task, delay int) {
			task.Sleep(time.Duration(delay) * time.Second)
			_ = shared.Do(task, func() error {
				began = append(began, task.Now().Unix())
				task.Sleep(10 * time.Second)
				return nil
			})
		})
		if !slices.Equal(began, []int64{0, 10}) {
			t.Errorf("rounds began at %v; want one for the first caller and one for the other three", began)
		}
	})
}

func TestAWaitThatCannotEndIsAnError(t *testing.T) {
	err := Run(Virtual(time.Unix(0, 0)), func(task *Task) { task.Until(func() bool { return false }) })
	if !errors.Is(err, ErrStuck) {
		t.Error(err)
	}
}

func TestEndingTheContextUnwindsTasks(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var answer int
	var unwound bool
	err := Run(Realtime(ctx), func(task *Task) {
		defer func() { unwound = true }()
		answer, _ = Call(task, func(_ context.Context, n int) (int, error) { return n * 2, nil }, 21)
		cancel()
		task.Sleep(time.Hour)
		t.Error("the task went on")
	})
	if !errors.Is(err, context.Canceled) || answer != 42 || !unwound {
		t.Errorf("error %v, answer %d, unwound %v", err, answer, unwound)
	}
}
