package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestSavedPlan(t *testing.T) {
	t.Parallel()
	s := newShop(t, 3)
	save := func(version, file string) { s.command("plan", "-v", "version="+version, "--out", file).exits(0) }
	save(newVersion, "reviewed.json")
	save("2", "overtaken.json")

	s.deployAsText("1.11", "--plan", "reviewed.json").exits(3).mentions("other inputs", "1.10 -> 1.11")
	s.lb.wantDrained()

	first := s.deploy(newVersion, "--plan", "reviewed.json", "--stop-after", "canaries").exits(5)
	wantEqual(t, "the first part", first.batches(), [][]string{{"web01"}})
	wantUntouched(t, s.web[1:]...)
	s.lb.wantOut()

	// Whoever approves the rest needs the file, and not the state.
	second := s.colleague().deploy(newVersion, "--plan", filepath.Join(s.dir, "reviewed.json")).exits(0)
	wantEqual(t, "the second part", second.batches(), [][]string{{"web02"}, {"web03"}})
	for _, started := range second.events("batch_started") {
		wantEqual(t, "the kind of a later batch", started.Batch.Kind, "update")
	}

	// This operator's state has not heard of web02 and web03. The hosts have.
	s.deployAsText("2", "--plan", "overtaken.json").exits(3).mentions("web/web[01:03]", "app is at version 1.10, and the plan found it at version 1.9")
	s.wantRolledOnce()
}

func TestPlanFromDiff(t *testing.T) {
	t.Parallel()
	s := newShop(t, 2)
	s.manifest = s.write("shop.yml", string(must(os.ReadFile(s.manifest))))
	s.write("vars.yml", "version: '"+oldVersion+"'")
	commit := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm base")
	commit.Dir, commit.Env = s.dir, s.env
	if out, err := commit.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for version, file := range map[string]string{newVersion: "merged.json", "2": "overtaken.json"} {
		s.write("vars.yml", "version: '"+version+"'")
		s.command("diff", "-l", "vars.yml", "--base", "HEAD", "--out", file).exits(0)
	}

	s.loseState()
	s.deploy(newVersion, "--plan", "merged.json").exits(0)
	s.deployAsText("2", "--plan", "overtaken.json").exits(3).mentions("app is at version 1.10, and the plan found it at version 1.9")
	s.wantRolledOnce()
}
