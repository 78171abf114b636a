package e2e

import "testing"

// Only the host's own network reaches these addresses, so a hook that passes was sent from there.
func TestHooksThatSendARequest(t *testing.T) {
	t.Parallel()
	s := newShop(t, 2)
	before := func(address string) {
		s.set(webGroup+"/before?", `[{name: knock, tcp: "`+address+`", run_on: web02}]`)
	}
	s.set(webGroup+"/after?", `[{name: announce, http: {url: "http://127.0.0.1:8080/announce"}, run_on: web02}]`)

	before("127.0.0.1:9")
	s.deploy(newVersion).exits(1).mentions("knock", "127.0.0.1:9")
	wantServing(t, oldVersion, s.web...)
	s.lb.wantDrained()

	before("127.0.0.1:8080")
	mend := s.web[1].FailAppPath("/announce")
	s.deploy(newVersion).exits(1).mentions("announce", "503")
	wantServing(t, newVersion, s.web...)

	// The hosts still know that the hook is owed.
	s.loseState()
	s.deploy(newVersion).exits(1).mentions("announce", "503")
	mend()
	s.deploy(newVersion).exits(0)

	// It is not sent again, or this would fail.
	s.web[1].FailAppPath("/announce")
	s.deploy(newVersion).exits(0)
	s.wantRolledOnce()
}
