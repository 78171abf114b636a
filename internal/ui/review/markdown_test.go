package review

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/fleetplan/fleetplan/internal/test/need"
)

var updateSample = flag.Bool("update", false, "rewrite the sample comment in docs/reference/review.md")

// rendered returns the HTML that GitHub's own parser makes, with raw HTML let through.
func rendered(t *testing.T, markdown string) string {
	t.Helper()
	need.Programs(t, "cmark-gfm")
	cmd := exec.Command("cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough")
	cmd.Stdin = strings.NewReader(markdown)
	html, err := cmd.Output()
	must(t, err)
	return string(html)
}

var codeElement = regexp.MustCompile(`(?s)<code[^>]*>.*?</code>`)

func TestUsersTextStaysInCode(t *testing.T) {
	for _, odd := range []string{
		"`", "``", "\n```\n", "\n````\n", "|", `\|`, "<img src=x>", "</code>", "<!--", "@team", "\n/merge\n", "\r# ", "**", "[a](b)", `\`, "\n~~~\n",
		strings.Repeat("`", 100),
	} {
		t.Run(odd, func(t *testing.T) {
			r := newFolder(t)
			base := r.load()
			value, line := strconv.Quote(odd+"MARK"+odd), strconv.Quote(strings.NewReplacer("\n", "", "\r", "").Replace(odd)+"MARK")
			r.edit("workers: 4", "workers: "+value+", "+line+": 1", "((version))", line, "name: user", "name: "+line, "./safe-to-stop", value)
			d := r.since(base)
			d.Notes = []Note{{odd + "MARK", "is new"}}
			html := rendered(t, d.Markdown(DefaultMarkdownSize))
			outside := codeElement.ReplaceAllString(html, "")
			if strings.Count(html, "MARK") < 6 || strings.ContainsAny(outside, "`@|") || strings.Contains(outside, "MARK") {
				t.Errorf("text got out of its quoting:\n%s", html)
			}
			inOrder(t, outside, "<h4>Changed values</h4>", "<h4>Changed files</h4>", "<h4>Batches</h4>", "<p>Revision")
		})
	}
}

func TestMarkdownFitsAndSaysWhatItLeftOut(t *testing.T) {
	r := newFolder(t)
	groups := func(value string) string {
		text := "instance_groups:\n"
		for i := range 150 {
			text += fmt.Sprintf("- {name: g%d, hosts: [\"h%d-[1:9]\"], jobs: [{name: j, properties: {p: %s}, "+
				"steps: [{template: {dest: /f, content: %q}}]}]}\n", i, i, value, strings.Repeat("{{ .Properties.p }}\n", 100))
		}
		return text
	}
	before, after := groups("a"), groups(strings.Repeat("é", 400))
	r.edit("instance_groups:\n", before)
	base := r.load()
	r.edit(before, after, "canaries: 1", "canaries: 0")
	d := r.since(base)
	for limit := MinMarkdownSize; limit <= DefaultMarkdownSize; limit += 4000 {
		markdown := d.Markdown(limit)
		if len(markdown) > limit || len(markdown) < limit/2 {
			t.Errorf("%d bytes for a limit of %d", len(markdown), limit)
		}
		inOrder(t, rendered(t, markdown), "canaries: 1 -&gt; 0", "<h4>Changed values", "more values", "<h4>Changed files", "more files",
			"<h4>Batches", "more lines", "<p>Revision")
	}
}

func TestTheSampleCommentIsReal(t *testing.T) {
	page, err := filepath.Abs("../../../docs/reference/review.md")
	must(t, err)
	r := newFolder(t)
	base := r.load()
	r.edit("workers: 4", "workers: 8", "canaries: 1", "canaries: 0")
	// The last line names the revision, which is no part of what the sample shows.
	comment, _, _ := strings.Cut(r.since(base).Markdown(DefaultMarkdownSize), "\nRevision ")
	quoted := ""
	for line := range strings.Lines(comment) {
		quoted += strings.TrimRight("> "+line, " \n") + "\n"
	}
	text, err := os.ReadFile(page)
	must(t, err)
	want := regexp.MustCompile(`(?m)(^>.*\n)+`).ReplaceAllLiteralString(string(text), quoted)
	if *updateSample {
		r.write(page, want)
	} else if !strings.Contains(string(text), quoted) {
		t.Errorf("docs/reference/review.md is out of date; run this test with -update to put in\n%s", quoted)
	}
}
