package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetplan/fleetplan/internal/testbed"
)

const benchHosts, benchWidth = 30, 10

// The baseline has a copy of the app to itself, so that neither side sees the other's changes.
const (
	plainConfig = `printf 'version=%%s\nport=8081\n' %[1]s`
	plainRoll   = "set -e; " + plainConfig + ` > /etc/plain.conf.new
mv /etc/plain.conf.new /etc/plain.conf
testapp restart /etc/plain.conf
until busybox wget -qO /dev/null http://127.0.0.1:8081/health 2>/dev/null; do sleep 0.01; done
[ "$(busybox wget -qO - http://127.0.0.1:8081/)" = %[1]s ]`
	plainCheck = "set -e; " + plainConfig + ` | cmp -s - /etc/plain.conf
busybox wget -qO /dev/null http://127.0.0.1:8081/health
[ "$(busybox wget -qO - http://127.0.0.1:8081/)" = %[1]s ]`
)

// BenchmarkRoll renders one file, restarts, waits for health and reads the live version on every host.
func BenchmarkRoll(b *testing.B) {
	compare(b, plainRoll, func(round int) string { return "v" + strconv.Itoa(round) })
}

// BenchmarkNoop finds the file, the health and the live version already right on every host.
func BenchmarkNoop(b *testing.B) {
	compare(b, plainCheck, func(int) string { return oldVersion })
}

// compare takes turns between fleetplan and one ssh command a host, both on cold connections, and reports medians.
func compare(b *testing.B, script string, version func(round int) string) {
	testbed.Need(b, "busybox")
	s := newEmptyShop(b, testbed.NewFleet(b), benchHosts, testbed.Options{})
	s.set("/update/canaries", strconv.Itoa(benchWidth))
	s.set("/update/max_in_flight", strconv.Itoa(benchWidth))
	s.unset(appJob + "/drain")
	s.unset(appJob + "/steps/name=later")
	s.unset(appJob + "/steps/name=config/template/validate")
	s.set(appJob+"/handlers/name=restart/run", "testapp restart /etc/app.conf")
	s.install()
	s.overPlainSSH(fmt.Sprintf(plainRoll, oldVersion))

	var ours, plain []float64
	for round := 0; b.Loop(); round++ {
		ours = append(ours, seconds(func() { s.deployAsText(version(round)).exits(0) }))
		plain = append(plain, seconds(func() { s.overPlainSSH(fmt.Sprintf(script, version(round))) }))
		wantServing(b, version(round), s.web...)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(ours), "fleetplan-s")
	b.ReportMetric(median(plain), "ssh-s")
	b.ReportMetric(median(ours)/median(plain), "ratio")
}

func (s *shop) overPlainSSH(script string) {
	s.t.Helper()
	var all errgroup.Group
	all.SetLimit(benchWidth)
	for _, host := range s.web {
		all.Go(func() error {
			if out, err := exec.Command("ssh", "-F", s.fleet.SSHConfig, host.Name, script).CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w: %s", host.Name, err, out)
			}
			return nil
		})
	}
	if err := all.Wait(); err != nil {
		s.t.Fatal(err)
	}
}

func seconds(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
