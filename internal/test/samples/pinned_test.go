package samples

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/fleetplan/fleetplan/executor"
	"github.com/fleetplan/fleetplan/internal/driver/sim"
	"github.com/fleetplan/fleetplan/internal/engine/environment"
	"github.com/fleetplan/fleetplan/internal/loop"
	"github.com/fleetplan/fleetplan/internal/state/ledger"
	"github.com/fleetplan/fleetplan/internal/test/need"
	"github.com/fleetplan/fleetplan/manifest"
	"github.com/fleetplan/fleetplan/planner"
)

var source = manifest.Source{Manifest: "manifest.yml", VarsStore: "creds.yml"}

// TestPinned requires each of testdata/inputs to give what testdata/pinned holds under its name.
// A difference restarts users' hosts, reruns their hooks, or makes their revisions and plans "damaged".
func TestPinned(t *testing.T) {
	for _, inputs := range inputSamples(t) {
		name := strings.TrimSuffix(filepath.Base(inputs), ".txtar")
		t.Run(name, func(t *testing.T) {
			pinned := must(filepath.Abs("testdata/pinned/" + name + ".txtar"))
			work := enter(t, inputs)
			files := outputs(t, must(manifest.Load(source)))
			for i, file := range files {
				files[i].Data = bytes.ReplaceAll(file.Data, []byte(work), []byte(WorkFolder))
			}
			if *write == name {
				check(Save(pinned, files))
			}
			was, is := byName(must(txtar.ParseFile(pinned)).Files), byName(files)
			same(t, "the files", slices.Sorted(maps.Keys(is)), slices.Sorted(maps.Keys(was)))
			for file := range was {
				t.Run(file, func(t *testing.T) { compare(t, file, was[file], is[file]) })
			}
			saved := must(planner.ParseSaved(was["plan.json"]))
			if _, err := manifest.OpenBundle(saved.Bundle, source); err != nil {
				t.Errorf("the saved plan does not open: %v", err)
			}
		})
	}
}

func inputSamples(t *testing.T) []string {
	files := must(filepath.Glob("testdata/inputs/*.txtar"))
	if len(files) == 0 {
		t.Fatal("there are no inputs")
	}
	return files
}

func byName(files []txtar.File) map[string][]byte {
	named := map[string][]byte{}
	for _, file := range files {
		named[file.Name] = file.Data
	}
	return named
}

func compare(t *testing.T, file string, was, is []byte) {
	switch {
	case strings.HasPrefix(file, "ledgers/"):
		nothingLost(t, was, json.RawMessage(is))
	case file == "plan.json":
		same(t, file, withoutProse(is), withoutProse(was))
	default:
		same(t, file, string(is), string(was))
	}
}

// withoutProse drops a saved plan's text for people, which may be reworded, and the digest that covers it.
func withoutProse(data []byte) map[string]any {
	var plan map[string]any
	check(json.Unmarshal(data, &plan))
	var drop func(any)
	drop = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				drop(item)
			}
		case map[string]any:
			delete(value, "reasons")
			delete(value, "arithmetic")
			drop(slices.Collect(maps.Values(value)))
		}
	}
	drop(plan["groups"])
	delete(plan, "warnings")
	delete(plan, "digest")
	return plan
}

// enter unpacks inputs, and makes their folder the current one.
func enter(t *testing.T, inputs string) string {
	work := must(filepath.EvalSymlinks(t.TempDir()))
	check(Unpack(inputs, work))
	t.Chdir(work)
	t.Setenv("FLEETPLAN_CACHE", filepath.Join(work, "cache"))
	if _, err := os.Stat("repository"); err == nil {
		commit(t, "repository")
	}
	return work
}

// commit makes a repository whose one commit, v1, has the same hash anywhere.
func commit(t *testing.T, folder string) {
	need.Programs(t, "git")
	env := []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		env = append(env, role+"_NAME=sample", role+"_EMAIL=sample@example.com", role+"_DATE=2000-01-01T00:00:00Z")
	}
	for _, args := range []string{"init --object-format=sha1", "add .", "commit -m sample", "tag v1"} {
		git := exec.Command("git", strings.Fields(args)...)
		git.Dir, git.Env = folder, env
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, out)
		}
	}
}

func indented(name string, value any) txtar.File {
	return txtar.File{Name: name, Data: append(must(json.MarshalIndent(value, "", " ")), '\n')}
}

// outputs is all that this version would store of a deployment, or compare with what is stored.
func outputs(t *testing.T, d *manifest.Deployment) []txtar.File {
	plan := must(planner.Compile(d, planner.Snapshot{}, planner.Options{}))
	digests := fmt.Appendln(nil, "revision", d.Revision)
	renderer := d.Renderer(nil)
	for _, group := range d.Groups {
		for _, instance := range renderer.Instances(group) {
			for _, job := range must(renderer.Jobs(instance)) {
				digests = fmt.Appendln(digests, "job", instance.ID(), job.Name, job.Digest)
			}
		}
	}
	for _, hook := range plan.AllHooks() {
		digests = fmt.Appendln(digests, "hook", hook.ID, hook.Key)
	}
	return slices.Concat([]txtar.File{
		{Name: "digests", Data: digests}, indented("bundle.json", d.Bundle()), indented("plan.json", plan.Save(d, nil, planner.Options{})),
	}, deployed(t, d))
}

// deployed returns the ledgers and the machines' names that a simulated deploy leaves.
func deployed(t *testing.T, d *manifest.Deployment) (files []txtar.File) {
	// What only paces a rollout leaves nothing in a ledger.
	options := executor.Options{SkipDrain: true, NoPause: true}
	for _, group := range d.Groups {
		for _, gate := range group.Gates {
			options.SkipGates = append(options.SkipGates, gate.Name)
		}
	}
	var result *executor.Result
	var err error
	check(sim.Run(func(task *loop.Task, fleet *sim.Fleet) {
		must(fleet.NewOperator(d)).Run(task, func(ctx context.Context) {
			env := environment.From(ctx)
			env.Seed = "sample" // Ledgers' keys, and so their seals, follow from it.
			result, err = executor.Deploy(environment.With(ctx, env), d, options)
		})
		files = append(files, indented("machines", fleet.Cloud.Machines()))
		for _, instance := range fleet.Instances {
			if l := must(ledger.Parse(instance.Journal())); l.Exists() {
				files = append(files, indented("ledgers/"+instance.ID, l))
			}
		}
	}))
	if err != nil || result.Outcome != executor.Succeeded {
		t.Fatalf("the deploy ended with %v: %s", err, must(json.Marshal(result)))
	}
	return files
}
