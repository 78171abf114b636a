package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetplan/fleetplan/internal/testbed"
)

// quorum is three members whose health check passes as soon as their process exists.
type quorum struct {
	*project
	group        string
	hosts        []*testbed.Host
	write, leads func(*testbed.Host) bool
}

func newQuorum(t *testing.T, manifest, group string, write, leads func(*testbed.Host) bool) *quorum {
	fleet := testbed.NewFleet(t)
	q := &quorum{newProject(t, manifest, fleet), "/instance_groups/name=" + group, fleet.AddMany(group, 3, testbed.Options{}), write, leads}
	var hosts []string
	for _, host := range q.hosts {
		host.WriteFile("/usr/local/bin/member", string(must(os.ReadFile("testdata/member.sh"))))
		hosts = append(hosts, fmt.Sprintf("{name: %s, address: %s}", host.Name, host.Address))
	}
	q.set(q.group+"/hosts", "["+strings.Join(hosts, ", ")+"]")
	q.set(q.group+"/jobs/0/health?", `[{run: 'test -e /tmp/member.pid'}]`)
	return q
}

func TestEtcdQuorum(t *testing.T) {
	testbed.Need(t, "etcd")
	t.Parallel()
	q := newQuorum(t, "../examples/etcd/manifest.yml", "etcd", writeToEtcd, leadsEtcd)
	q.set("/connection/become", "false")
	q.set(q.group+"/jobs/0/handlers/0/run", `'set -a; . /etc/default/etcd; member etcd'`)
	q.liveThroughItAll()
}

func TestZooKeeperQuorum(t *testing.T) {
	testbed.Need(t, "java", "zooinspector") // Debian's zookeeper puts only this on PATH.
	t.Parallel()
	q := newQuorum(t, "testdata/zookeeper.yml", "zookeeper", writeToZooKeeper, leadsZooKeeper)
	q.set(q.group+"/gates/0/run_on?", "zookeeper")
	q.liveThroughItAll()
}

func (q *quorum) liveThroughItAll() {
	q.roll(1000).exits(0)
	wantEqual(q.t, "starts after the first deploy", q.starts(), []int{1, 1, 1})
	q.awaitWrite()

	q.rollOneAtATime()
	q.repairTheDeadFirst()
}

// roll deploys a setting that needs a restart.
func (q *quorum) roll(setting int, flags ...string) *run {
	return q.command("deploy", append([]string{"--yes", "--json", "-v", fmt.Sprint("snapshot_count=", setting)}, flags...)...)
}

func (q *quorum) starts() (counts []int) {
	for _, host := range q.hosts {
		counts = append(counts, len(host.Lines("/tmp/member.starts")))
	}
	return counts
}

func (q *quorum) writeAnywhere() bool { return slices.ContainsFunc(q.hosts, q.write) }

func (q *quorum) awaitWrite() {
	q.t.Helper()
	testbed.WaitFor(q.t, "a write", q.writeAnywhere)
}

// rollOneAtATime keeps each restarted member from starting until the others have taken a write without it.
func (q *quorum) rollOneAtATime() {
	leader := slices.IndexFunc(q.hosts, q.leads)
	for _, host := range q.hosts {
		host.WriteFile("/tmp/member.hold", "")
	}
	longestGap := q.keepWriting()
	want := q.starts()
	deploy := q.roll(2000, "--canaries", "0")
	for turn := range q.hosts {
		deploy.until("a restart", func() bool { return !slices.Equal(q.starts(), want) })
		stopped := 0
		for starts := q.starts(); starts[stopped] == want[stopped]; {
			stopped++
		}
		want[stopped]++
		deploy.untilStalled()
		q.awaitWrite()
		wantEqual(q.t, "starts while "+q.hosts[stopped].Name+" is out", q.starts(), want)
		wantEqual(q.t, fmt.Sprintf("whether turn %d is the leader's", turn+1), stopped == leader, turn == 2)
		q.hosts[stopped].Run("rm /tmp/member.hold")
	}
	deploy.exits(0)
	q.t.Logf("the longest time between two writes was %s", longestGap().Round(time.Millisecond))
}

// keepWriting starts a client, and returns what stops it.
func (q *quorum) keepWriting() (longestGap func() time.Duration) {
	ctx, stop := context.WithCancel(q.t.Context())
	result := make(chan time.Duration, 1)
	go func() {
		var longest time.Duration
		for last := time.Now(); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			wrote := q.writeAnywhere()
			if longest = max(longest, time.Since(last)); wrote {
				last = time.Now()
			}
		}
		result <- longest
	}()
	return func() time.Duration {
		stop()
		return <-result
	}
}

func (q *quorum) repairTheDeadFirst() {
	dead, ops := q.hosts[2], q.ops
	dead.Run(`kill -9 "$(cat /tmp/member.pid)"; rm /tmp/member.pid`)
	q.awaitWrite()

	q.set(q.group+"/gates/0/timeout?", "3s")
	q.roll(3000, "--instances", q.hosts[0].Name+","+q.hosts[1].Name).exits(1).failureNames(dead.Name)
	// An excluded member is no concern of max_failures, so only the gate stands in the way.
	q.roll(3000, "--exclude", dead.Name).exits(1).mentions(dead.Name+" is down", "1 of 3 voters")
	wantEqual(q.t, "starts with a dead member left out", q.starts(), []int{2, 2, 2})

	q.ops = ops
	q.roll(3000).exits(0)
	wantEqual(q.t, "starts after the repair", q.starts(), []int{3, 3, 3})
	for _, host := range q.hosts[:2] {
		if host.Lines("/tmp/member.starts")[2] < dead.Lines("/tmp/member.starts")[2] {
			q.t.Errorf("%s was stopped before %s was repaired", host.Name, dead.Name)
		}
	}
	q.awaitWrite()
}

func (r *run) failureNames(name string) {
	r.t.Helper()
	if !slices.ContainsFunc(r.result().Failures, func(f failure) bool { return strings.Contains(f.Message, name) }) {
		r.t.Errorf("no failure names %s", name)
	}
}
