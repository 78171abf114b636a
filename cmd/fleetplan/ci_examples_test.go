package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/internal/test/need"
)

const (
	githubExample = "../../examples/ci/github-actions.yml"
	gitlabExample = "../../examples/ci/gitlab-ci.yml"
)

const ciManifest = `name: orders
variables: [{name: db_password, type: password}]
connection: {type: local, dir: ((dir))}
instance_groups:
- name: api
  hosts: [api1]
  jobs:
  - name: app
    properties: {workers: 4, db_password: ((db_password))}
    steps:
    - run: test ! -e broken
    - template: {dest: app.conf, content: "workers {{ .Properties.workers }} {{ .Properties.db_password }}\n"}
`

const ciProject = `targets:
  prod: {manifest: manifest.yml, vars: {dir: host}, secrets: [{env: DEPLOY}], requires: staging}
  staging: {manifest: manifest.yml, vars: {dir: staging}, secrets: [{env: DEPLOY}]}
`

// The stand-in for gh passes the calls that the example makes on to the forge.
const ghStandIn = `#!/usr/bin/env bash
call() { curl --silent --show-error --fail --header "Authorization: Bearer $GH_TOKEN" "$@"; }
case "$1 $2" in
'api --paginate') call "$FORGE/$3?page=1" && call "$FORGE/$3?page=2" ;;
'api --silent') call --request "$4" --data "@$7" --output /dev/null "$FORGE/$5" ;;
'run download') call --create-dirs --output "$9/plans.tar" "$FORGE/runs/$3/$7" ;;
*) call "$FORGE/$2" ;;
esac
`

// forge stands in for the few calls that the examples make to GitHub and GitLab.
type forge struct {
	sync.Mutex
	// comments are the bot's own. Another user's, with the same marker, fills the first page.
	comments []string
	plan     []byte
	// polls counts the looks at the list of runs. An earlier run ends after the first.
	polls int
}

func (f *forge) handler() http.Handler {
	mux := http.NewServeMux()
	for path, answer := range map[string]string{
		"/repos/o/r/commits/merged/pulls": `[{"merged_at": null, "head": {"sha": "x"}}, {"merged_at": "now", "head": {"sha": "tip"}}]`,
		"/repos/o/r/commits/pushed/pulls": `[]`,
		"/repos/o/r/actions/artifacts": `{"artifacts": [{"id": 9, "workflow_run": {"id": 90, "head_sha": "x"}},
			{"id": 8, "workflow_run": {"id": 80, "head_sha": "tip"}}, {"id": 7, "workflow_run": {"id": 70, "head_sha": "tip"}}]}`,
		"/user": `{"id": 5}`,
		"/projects/1/repository/commits/merged/merge_requests": `[{"iid": 6, "state": "closed"}, {"iid": 7, "state": "merged"}]`,
		"/projects/1/repository/commits/pushed/merge_requests": `[]`,
		"/projects/1/merge_requests/7/pipelines":               `[{"id": 80}, {"id": 70}]`,
		"/projects/1/pipelines/80/jobs":                        `[{"id": 2, "name": "lint", "status": "success"}, {"id": 3, "name": "review", "status": "success"}]`,
	} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) })
	}
	mux.HandleFunc("GET /repos/o/r/actions/workflows/fleetplan.yml/runs", func(w http.ResponseWriter, _ *http.Request) {
		earlier := map[bool]string{true: "in_progress", false: "completed"}[f.polls == 0]
		f.polls++
		fmt.Fprintf(w, `{"workflow_runs": [{"run_number": 3, "status": "queued"}, {"run_number": 2, "status": "in_progress"}, {"run_number": 1, "status": %q}]}`, earlier)
	})
	plan := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(f.plan) }
	mux.HandleFunc("GET /runs/80/plan-tip", plan)
	mux.HandleFunc("GET /projects/1/jobs/3/artifacts/plans.tar", plan)
	for _, path := range []string{"/repos/o/r/issues/7/comments", "/projects/1/merge_requests/7/notes"} {
		mux.HandleFunc("GET "+path, f.list)
		mux.HandleFunc("POST "+path, f.write)
	}
	mux.HandleFunc("PATCH /repos/o/r/issues/comments/{id}", f.write)
	mux.HandleFunc("PUT /projects/1/merge_requests/7/notes/{id}", f.write)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer test-token" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		f.Lock()
		defer f.Unlock()
		mux.ServeHTTP(w, r)
	})
}

func (f *forge) list(w http.ResponseWriter, r *http.Request) {
	var page []string
	switch r.FormValue("page") {
	case "1":
		page = []string{`{"id": 99, "body": "<!-- fleetplan -->", "user": {"login": "other"}, "author": {"id": 4}}`}
	case "2":
		for id, body := range f.comments {
			page = append(page, fmt.Sprintf(`{"id": %d, "body": %q, "user": {"login": "github-actions[bot]"}, "author": {"id": 5}}`, id, body))
		}
	}
	fmt.Fprintf(w, "[%s]", strings.Join(page, ","))
}

func (f *forge) write(w http.ResponseWriter, r *http.Request) {
	var comment struct{ Body string }
	id, _ := strconv.Atoi(r.PathValue("id"))
	switch err := json.NewDecoder(r.Body).Decode(&comment); {
	case err == nil && r.Method == http.MethodPost:
		f.comments = append(f.comments, comment.Body)
	case err == nil && id < len(f.comments):
		f.comments[id] = comment.Body
	default:
		w.WriteHeader(http.StatusForbidden)
	}
}

// ciScripts returns each example's shell for its review and deploy jobs, less the installing.
func ciScripts(t *testing.T) map[string][2]string {
	t.Helper()
	var github struct {
		Jobs map[string]struct{ Steps []struct{ Name, Run string } }
	}
	var gitlab struct{ Review, Deploy struct{ Script []string } }
	for file, into := range map[string]any{githubExample: &github, gitlabExample: &gitlab} {
		data, err := os.ReadFile(file)
		if err == nil {
			err = yaml.Unmarshal(data, into)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	steps := func(job string) string {
		script := "set -o pipefail\n"
		for _, step := range github.Jobs[job].Steps {
			if step.Name != "Install fleetplan" {
				script += step.Run
			}
		}
		return script
	}
	return map[string][2]string{
		"github": {steps("review"), steps("deploy")},
		"gitlab": {strings.Join(gitlab.Review.Script, "\n"), strings.Join(gitlab.Deploy.Script, "\n")},
	}
}

func TestCIExamplesAreLinted(t *testing.T) {
	need.Programs(t, "actionlint", "shellcheck")
	gitlab := ciScripts(t)["gitlab"]
	shellcheck := func(script string) *exec.Cmd {
		cmd := exec.Command("shellcheck", "--shell=bash", "-")
		cmd.Stdin = strings.NewReader(script)
		return cmd
	}
	for _, cmd := range []*exec.Cmd{exec.Command("actionlint", githubExample), shellcheck(gitlab[0]), shellcheck(gitlab[1])} {
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", cmd.Args[0], err, out)
		}
	}
}

func TestCIExamplesCommentOnceAndDeployThePlan(t *testing.T) {
	need.Programs(t, "bash", "curl", "git", "jq")
	for name, scripts := range ciScripts(t) {
		t.Run(name, func(t *testing.T) {
			f, dir, home := &forge{}, t.TempDir(), t.TempDir()
			server := httptest.NewServer(f.handler())
			defer server.Close()
			run := func(script string, env ...string) (string, error) {
				cmd := exec.Command("bash", "-eu", "-c", script)
				cmd.Dir, cmd.Env = dir, env
				cmd.Env = append(cmd.Env,
					"PATH="+home+":"+os.Getenv("PATH"), "HOME="+home, "GITHUB_RUN_NUMBER=2", "POLL_SECONDS=0",
					"FORGE="+server.URL, "GH_TOKEN=test-token", "GITHUB_REPOSITORY=o/r", "NUMBER=7", "RUNNER_TEMP="+home, "GITHUB_STEP_SUMMARY=summary.md",
					"CI_API_V4_URL="+server.URL, "COMMENT_TOKEN=test-token", "READ_TOKEN=test-token", "CI_PROJECT_ID=1",
					"CI_MERGE_REQUEST_PROJECT_ID=1", "CI_MERGE_REQUEST_IID=7", "CI_MERGE_REQUEST_DIFF_BASE_SHA=HEAD^")
				out, err := cmd.CombinedOutput()
				return string(out), err
			}
			must := func(script string, env ...string) string {
				t.Helper()
				out, err := run(script, env...)
				if err != nil {
					t.Fatalf("%v\n%s", err, out)
				}
				return out
			}
			must(`printf %s "$GH" >~/gh; chmod +x ~/gh; printf %s "$MANIFEST" >manifest.yml; printf %s "$PROJECT" >fleetplan.yml
				git init -q -b main; git config user.name test; git config user.email test@example.com; git add .; git commit -qm base
				for target in staging prod; do DEPLOY_db_password=s3cret fleetplan deploy -t $target --yes; done
				git commit -q --allow-empty -m change`, "GH="+ghStandIn, "MANIFEST="+ciManifest, "PROJECT="+ciProject)

			for _, workers := range []string{"6", "8"} {
				must(`git show HEAD^:manifest.yml | sed "s/workers: 4/workers: $N/" >manifest.yml; git commit -qa --amend -m change`, "N="+workers)
				must(scripts[0])
				f.Lock()
				if len(f.comments) != 1 || !strings.Contains(f.comments[0], "workers: 4 -> "+workers) {
					t.Errorf("want one comment, on %s workers: %q", workers, f.comments)
				}
				f.plan = []byte(must("cat plans.tar; rm -r plans.tar plans"))
				f.Unlock()
			}

			deploy := func(commit string) (string, error) {
				return run(scripts[1], "GITHUB_SHA="+commit, "CI_COMMIT_SHA="+commit, "SSH_KEY=key", "SSH_KNOWN_HOSTS=hosts", "DEPLOY_db_password=s3cret")
			}
			if out, err := deploy("pushed"); err == nil || !strings.Contains(out, "no plan was reviewed") {
				t.Errorf("a direct push was not refused: %v\n%s", err, out)
			}
			f.Lock()
			if name == "github" && f.polls != 2 {
				t.Errorf("the deploy looked %d times for an earlier one, which took two looks to end", f.polls)
			}
			f.Unlock()
			must("touch staging/broken")
			if out, err := deploy("merged"); err == nil || !strings.Contains(out, "Not deployed: staging prod") || !strings.Contains(must("cat host/app.conf"), "workers 4") {
				t.Errorf("production did not wait for staging: %v\n%s", err, out)
			}
			must("rm staging/broken")
			out, err := deploy("merged")
			if config, _ := os.ReadFile(filepath.Join(dir, "host", "app.conf")); err != nil || string(config) != "workers 8 s3cret\n" {
				t.Errorf("the reviewed plan was not deployed: %v, %q\n%s", err, config, out)
			}
		})
	}
}
