package main

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fleetplan/fleetplan/internal/test/need"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"fleetplan": main})
}

// TestStories runs each user story in testdata through the program, in a folder of its own.
func TestStories(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Setenv("HOME", home)
			env.Setenv("EXAMPLES", examples)
			env.Values["test"] = env.T()
			return os.Mkdir(home, 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":       exits,
			"need":        needPrograms,
			"jsonstream":  jsonStream,
			"resave":      resave,
			"repeat":      repeat,
			"onlytools":   onlyTools,
			"escapingtar": escapingTar,
			"webserver":   webServer,
		},
	})
}

// need PROGRAM... skips the rest of the story if one is missing.
func needPrograms(ts *testscript.TestScript, _ bool, args []string) {
	if t, ok := ts.Value("test").(need.Test); ok {
		need.Programs(t, args...)
	}
}

// exits CODE ARGS... runs fleetplan, and demands the exit code and no stack trace.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec("fleetplan", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] || strings.Contains(ts.ReadFile("stderr"), "goroutine ") {
		ts.Fatalf("exit code %d, want %s and no stack trace", got, args[0])
	}
}

// jsonstream demands that the last stdout holds JSON objects, and nothing else.
func jsonStream(ts *testscript.TestScript, _ bool, _ []string) {
	decoder := json.NewDecoder(strings.NewReader(ts.ReadFile("stdout")))
	for more := true; more; more = decoder.More() {
		ts.Check(decoder.Decode(new(map[string]any)))
	}
}

// resave FORM FILES... writes files again as another editor would.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args[1:] {
		text := strings.TrimPrefix(ts.ReadFile(name), "\ufeff")
		var data bytes.Buffer
		switch args[0] {
		case "padded":
			data.WriteString("---\n" + text + "\n\n\n")
		case "crlf":
			data.WriteString(strings.ReplaceAll(text, "\n", "\r\n"))
		case "bom":
			data.WriteString("\ufeff" + text)
		case "utf16":
			ts.Check(binary.Write(&data, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+text))))
		default:
			ts.Fatalf("unknown form %q", args[0])
		}
		ts.Check(os.WriteFile(ts.MkAbs(name), data.Bytes(), 0o644))
	}
}

// repeat NAME COUNT TEXT sets a variable to many copies of the text.
func repeat(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	ts.Setenv(args[0], strings.Repeat(args[2], count))
}

// onlytools leaves nothing on PATH but fleetplan and the system's basic tools, less Go.
func onlyTools(ts *testscript.TestScript, _ bool, _ []string) {
	bin := ts.MkAbs("bin")
	ts.Check(os.Mkdir(bin, 0o755))
	program, err := exec.LookPath("fleetplan")
	ts.Check(err)
	ts.Check(os.Symlink(program, filepath.Join(bin, "fleetplan")))
	for _, dir := range []string{"/bin", "/usr/bin", "/usr/sbin"} {
		tools, _ := os.ReadDir(dir)
		for _, tool := range tools {
			if name := tool.Name(); name != "go" && !strings.HasPrefix(name, "ssh") && !strings.HasPrefix(name, "python") {
				_ = os.Symlink(filepath.Join(dir, name), filepath.Join(bin, name)) // The first of a name wins.
			}
		}
	}
	ts.Setenv("PATH", bin)
}

// escapingtar FILE writes an archive with an entry outside its folder.
func escapingTar(ts *testscript.TestScript, _ bool, args []string) {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	ts.Check(archive.WriteHeader(&tar.Header{Name: "../outside", Mode: 0o644}))
	ts.Check(archive.Close())
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data.Bytes(), 0o644))
}

// webserver LOG listens at $SERVER and adds each request to the file. It answers a path that starts with /bad with 500.
func webServer(ts *testscript.TestScript, _ bool, args []string) {
	log, err := os.OpenFile(ts.MkAbs(args[0]), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	ts.Check(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(log, "%s %s [%s]\n", r.Method, r.URL, body)
		if strings.HasPrefix(r.URL.Path, "/bad") {
			http.Error(w, "refused "+string(body), http.StatusInternalServerError)
		}
	}))
	ts.Defer(func() {
		server.Close()
		_ = log.Close()
	})
	ts.Setenv("SERVER", server.Listener.Addr().String())
}
