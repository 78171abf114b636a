package view

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetplan/fleetplan/executor"
)

const (
	// maxDetailed is how many different failures bring their output along.
	maxDetailed    = 10
	maxAnswerLines = 8
	maxAnswerWidth = 300
)

// cause is a failure without its instance, so that instances that failed alike share one.
type cause struct {
	executor.Failure
	probe executor.FailedProbe
}

func causeOf(failure executor.Failure) cause {
	c := cause{Failure: failure}
	c.Instance, c.Probe = "", nil
	if failure.Probe != nil {
		c.probe = *failure.Probe
		if ranOn := c.probe.RanOn; ranOn == failure.Instance || strings.HasSuffix(failure.Instance, "/"+ranOn) {
			c.probe.RanOn = ""
		}
	}
	return c
}

// incidental matches times and process IDs, in which two logs of one fault differ.
var incidental = regexp.MustCompile(`\d\d:\d\d:\d\d([.,]\d+)?|\w\[\d+\]:|(?i:\bpid)\W{1,3}\d+`)

// gistOf is a failure's logs, less what only tells when and where they were written.
func gistOf(failure executor.Failure) string {
	gist := incidental.ReplaceAllString(failure.Logs, "…")
	if _, host, found := strings.Cut(failure.Instance, "/"); found {
		gist = regexp.MustCompile(`\b`+regexp.QuoteMeta(host)+`\b`).ReplaceAllString(gist, "…")
	}
	return gist
}

// withSharedLogs gives failures whose logs say the same one text. A log that only starts later than another has nothing to add to it.
func withSharedLogs(failures []executor.Failure) []executor.Failure {
	shared, gists := slices.Clone(failures), make([]string, len(failures))
	for i, failure := range failures {
		if failure.Logs != "" {
			gists[i] = "\n" + gistOf(failure)
		}
	}
	for i, gist := range gists {
		longest := ""
		for j := 0; gist != "" && j < len(gists); j++ {
			if len(gists[j]) > len(longest) && strings.HasSuffix(gists[j], gist) {
				longest, shared[i].Logs = gists[j], failures[j].Logs
			}
		}
	}
	return shared
}

// failures says who failed and why.
func (p *page) failures(failures []executor.Failure) {
	var causes buckets[cause]
	for _, failure := range withSharedLogs(failures) {
		causes.add(causeOf(failure), cmp.Or(failure.Instance, failure.Group))
	}
	// loggedBy is who was first shown to have logged a text.
	loggedBy := map[string]string{}
	for i, each := range causes.keys {
		if i <= maxDetailed {
			p.line()
		}
		who := causes.names[each]
		if i < maxDetailed {
			each.Message = cmp.Or(each.Headline, each.Message) // The evidence is about to say the rest.
		}
		if first, shown := loggedBy[each.Logs]; shown && each.Logs != "" {
			each.Logs = "the same as " + first
		} else {
			loggedBy[each.Logs] = who[0]
		}
		// A verdict says more than its logs, so those come first and scroll off the screen.
		if each.Evidence != nil && each.Logs != "" && i < maxDetailed {
			p.line("  ", p.paint(dim, "From the instance that did worst:"))
			p.field("logs", cleanLines(each.Logs))
			p.line()
			each.Logs = ""
		}
		p.headline(each, strings.Join(foldSet(who, 0), ", "))
		if i < maxDetailed {
			p.evidence(each, len(who))
		}
	}
}

func (p *page) headline(c cause, who string) {
	var places []string
	if c.Job != "" {
		places = append(places, c.Job)
	}
	if c.Phase != "" {
		places = append(places, phaseName(c.Phase))
	}
	where := strings.Join(places, ", ")
	if who == "" {
		who, where = cmp.Or(where, "the deployment"), ""
	} else if where != "" {
		where = " (" + where + ")"
	}
	lines := cleanLines(c.Message)
	if c.Evidence != nil {
		// The second rate stands below the first, and is not cut in two by the terminal.
		lines = clauses(Clean(c.Message), p.Width-columns("  "+who+where+": "))
	}
	start := "  " + p.paint(red, Clean(who)) + p.paint(dim, Clean(where)) + ": "
	if len(lines) == 0 {
		p.line(start)
	}
	for _, line := range lines {
		p.prose(4, start, line)
		start = "    "
	}
}

func phaseName(phase executor.Phase) string {
	if phase == executor.PhaseAssert {
		return "final check"
	}
	return strings.ReplaceAll(string(phase), "_", " ")
}

func (p *page) evidence(c cause, instances int) {
	if c.probe != (executor.FailedProbe{}) {
		itself := "the instance"
		if instances > 1 {
			itself = "each instance"
		}
		p.field("ran on", cleanLines(cmp.Or(c.probe.RanOn, itself)))
		p.field("asked", excerpt(c.probe.Asked))
		p.field("answer", excerpt(cmp.Or(c.probe.Answer, "(nothing)")))
	}
	p.chart(c.Evidence)
	p.field("output", cleanLines(c.Output))
	p.field("logs", cleanLines(c.Logs))
	p.field("hint", hintLines(c.Hint, p.Width-len("    hint    ")))
}

// hintLines wraps a hint. A command to copy stands in backticks or after a colon, and stays on one line.
func hintLines(hint string, limit int) (lines []string) {
	if limit > 0 && columns(hint) > limit {
		hint = strings.ReplaceAll(hint, "`; ", "`;\n")
	}
	for _, line := range cleanLines(hint) {
		if strings.Contains(line, "`") || strings.Contains(line, ": ") {
			lines = append(lines, line)
		} else {
			lines = append(lines, clauses(line, limit)...)
		}
	}
	return lines
}

// excerpt keeps a page of HTML from burying the summary.
func excerpt(text string) []string {
	lines := cleanLines(text)
	if len(lines) > maxAnswerLines {
		// A response explains itself at its start, and a command at its end.
		lines = slices.Concat(lines[:maxAnswerLines/2], []string{"…"}, lines[len(lines)-maxAnswerLines/2:])
	}
	for i, line := range lines {
		lines[i] = keepEnd(line, maxAnswerWidth/3, maxAnswerWidth)
	}
	return lines
}

func (p *page) field(label string, lines []string) {
	for _, line := range lines {
		p.line("    ", p.paint(dim, pad(label, len("output  "))), line)
		label = ""
	}
}
