package executor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/driver"
	"github.com/fleetplan/fleetplan/internal/driver/sim"
	"github.com/fleetplan/fleetplan/internal/loop"
)

// poolsByMachine do not take a new machine for the one that it replaces.
var poolsByMachine = map[string]string{
	"nginx":       `run_on: lb, nginx: {file: /etc/nginx/web.conf, server: "{{ .Instance.Address }}:80"}`,
	"aws":         `aws_target_group: {arn: "arn:aws:elasticloadbalancing:eu-west-1:1:targetgroup/web/1", id: "{{ .Instance.Address }}"}`,
	"health_file": `health_file: {path: /var/lib/web.out, port: 80, settle: 1s}`,
}

// withSwaps starts the story with one small machine deployed. It fails if one is deleted while it gets requests.
func withSwaps(t *testing.T, pool string, tell func(*story)) {
	t.Helper()
	err := sim.Run(func(task *loop.Task, fleet *sim.Fleet) {
		s := &story{T: t, Fleet: fleet, task: task, text: fmt.Sprintf(`{name: shop, cloud: {provider: command, run: cloud},
 update: {vm_strategy: create-swap-delete, canary_watch_time: 0s-10s, update_watch_time: 0s-10s},
 instance_groups: [{name: lb, hosts: [lb1]}, {name: web, instances: 1, vm_type: small, pools: [{%s}], jobs: [{
  name: app, version: ((version)), handlers: [{name: restart, run: restart-app}], health: [{tcp: "127.0.0.1:80"}], live_version: {run: app-version},
  steps: [{template: {content: "{{ .Job.Version }}", dest: /etc/app}, notify: [restart]}]}]}]}`, poolsByMachine[pool])}
		s.Durations.Start, s.Durations.Drain, s.Durations.Check = 50*time.Millisecond, 50*time.Millisecond, 50*time.Millisecond
		s.Deleting = func(_ *sim.Operator, i *sim.Instance, job string) {
			if job == "" && i.GetsRequests() {
				t.Errorf("%s is deleted while it gets requests", i.Machine())
			}
		}
		s.deploy("1").expect(executor.Succeeded)
		tell(s)
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (s *story) resize(from, to string) {
	s.text = strings.Replace(s.text, "vm_type: "+from, "vm_type: "+to, 1)
}

func (s *story) expectOneMachine() {
	s.Helper()
	s.expectAllServe("1")
	if machines, dead := s.Cloud.Machines(), s.DeadNodes(); len(machines) != 1 || len(dead) > 0 {
		s.Errorf("machines %v, and dead entries %v", machines, dead)
	}
}

func TestASwapThatWasKilledIsTakenBackWithoutCuttingRequests(t *testing.T) {
	for pool := range poolsByMachine {
		for at, killed := 1, true; killed && !t.Failed(); at++ {
			t.Run(fmt.Sprint(pool, at), func(t *testing.T) {
				withSwaps(t, pool, func(s *story) {
					s.resize("small", "large")
					first := s.command("1")
					first.Before = func(any) {
						if first.Requests == at {
							first.Kill()
						}
					}
					killed = first.deploy().result.Outcome == executor.Interrupted
					s.resize("large", "small")
					s.deploy("1").expect(executor.Succeeded)
					s.expectOneMachine()
				})
			})
		}
	}
}

func TestASwapThatWasKilledGoesOnWithItsSubstitute(t *testing.T) {
	withSwaps(t, "nginx", func(s *story) {
		s.resize("small", "large")
		first := s.command("1")
		s.Leaving = func(*sim.Operator, *sim.Instance) { first.Kill() }
		first.deploy().expect(executor.Interrupted).expectSaid("created machine")
		s.Leaving = nil
		s.deploy("1").expect(executor.Succeeded).expectSaid("goes on with an earlier run's machine")
		s.expectOneMachine()
	})
}

func TestASubstituteThatNeverAnsweredIsDropped(t *testing.T) {
	for pool := range poolsByMachine {
		t.Run(pool, func(t *testing.T) {
			withSwaps(t, pool, func(s *story) {
				var mute string
				s.Booting = func(i *sim.Instance) { mute, s.Booting = i.Machine(), nil }
				s.Unreachable = func(host string) bool { return host == mute }
				s.resize("small", "large")
				s.deploy("1").expect(executor.RolloutFailed).expectSaid("does not answer")
				s.deploy("1").expect(executor.Succeeded).expectSaid("deleted machine " + mute)
				s.expectOneMachine()
			})
		})
	}
}

func TestARemovedInstanceTakesItsServingSubstituteWithIt(t *testing.T) {
	for pool := range poolsByMachine {
		t.Run(pool, func(t *testing.T) {
			withSwaps(t, pool, func(s *story) {
				s.resize("small", "large")
				first := s.command("1")
				s.Leaving = func(*sim.Operator, *sim.Instance) { first.Kill() }
				first.deploy().expect(executor.Interrupted)
				s.expectNames("serving", (*sim.Instance).InService, "0")

				s.text, s.Leaving = strings.Replace(s.text, "instances: 1", "instances: 0", 1), nil
				last := s.command("1")
				last.opts.AllowDelete = true
				last.deploy().expect(executor.Succeeded)
				if machines, dead := s.Cloud.Machines(), s.DeadNodes(); len(machines)+len(dead) > 0 {
					s.Errorf("machines %v, and dead entries %v", machines, dead)
				}
			})
		})
	}
}

func TestAMachineThatVanishedLosesItsLineInNginx(t *testing.T) {
	withSwaps(t, "nginx", func(s *story) {
		s.resize("small", "large")
		s.deploy("1").expect(executor.Succeeded)
		s.Cloud.Remove(s.instance("0").Machine())
		s.deploy("1").expect(executor.Succeeded).expectSaid("since its machine is gone")
		s.expectOneMachine()
	})
}

func TestAMachineThatVanishedAndLeftTheManifestLosesItsLineInNginx(t *testing.T) {
	withSwaps(t, "nginx", func(s *story) {
		one := s.text
		s.text = strings.Replace(one, "instances: 1", "instances: 2", 1)
		s.deploy("1").expect(executor.Succeeded)
		s.Cloud.Remove(s.instance("1").Machine())
		s.text = one
		s.deploy("1").expect(executor.Succeeded).expectBatches()
		s.expectOneMachine()
	})
}

func TestASubstituteThatFailsItsGateGetsNoMoreRequests(t *testing.T) {
	for pool := range poolsByMachine {
		t.Run(pool, func(t *testing.T) {
			withSwaps(t, pool, func(s *story) {
				old := s.instance("0")
				s.text = strings.Replace(s.text, "vm_type: small", "vm_type: large, gates: [{run: in-sync, timeout: 5s}]", 1)
				s.Gate = func(string, []driver.Member) driver.Verdict { return driver.Verdict{Open: len(s.Instances) == 1} }
				s.deploy("1").expect(executor.RolloutFailed)
				for _, i := range s.Instances {
					if i.InService() != (i == old) {
						t.Errorf("%s is in service: %v", i.Machine(), i.InService())
					}
				}
			})
		})
	}
}

func TestASubstituteThatServesForAStoppedMachineCountsForTheFloor(t *testing.T) {
	withSwaps(t, "nginx", func(s *story) {
		s.text = strings.Replace(s.text, "instances: 1", "instances: 2, update: {min_available: 1}", 1)
		s.deploy("1").expect(executor.Succeeded)
		s.resize("small", "large")
		first := s.command("1")
		first.onEvent = func(executor.Event) {
			if s.instance("0").Drained() {
				first.Kill()
			}
		}
		first.deploy().expect(executor.Interrupted)
		s.instance("1").Crash()

		s.resize("large", "small")
		s.Changed = func(*sim.Instance) {
			if len(s.names((*sim.Instance).InService)) == 0 {
				t.Error("nothing serves")
			}
		}
		s.deploy("1").expect(executor.Succeeded)
		s.expectAllServe("1")
	})
}
