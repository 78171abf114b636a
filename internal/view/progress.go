package view

import (
	"io"
	"sync"
	"time"

	"github.com/fleetplan/fleetplan/executor"
)

// Progress narrates a run from its events. Its methods may be called from any
// goroutine. It ignores write errors: a rollout must not depend on being watched.
type Progress struct {
	mu       sync.Mutex
	out      io.Writer
	narrator narrator
	activity *activity
	paused   bool
	// held is what happened during a pause.
	held []byte
}

// narrator words a run for one kind of output.
type narrator interface {
	// entry returns the text that records something for good.
	entry(at time.Time, e entry) string
	// refresh returns the text that brings the output up to date with what is being awaited.
	refresh(now time.Time, a *activity) string
	// erase returns the text that removes what refresh drew for the moment only.
	erase() string
}

// NewLog returns progress as timestamped lines, for a pipe or a file.
func NewLog(out io.Writer, style Style) *Progress {
	return &Progress{out: out, narrator: &logNarrator{style: style}, activity: newActivity()}
}

// NewLive returns progress for a terminal, whose present size the function reports.
func NewLive(out io.Writer, style Style, size func() (width, height int)) *Progress {
	return &Progress{out: out, narrator: &liveNarrator{style: style, size: size}, activity: newActivity()}
}

// Event takes in the next event.
func (p *Progress) Event(event executor.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if e, ok := p.activity.apply(event); ok {
		p.write(p.narrator.entry(event.Time, e))
	}
}

// Note writes a remark of the command's own.
func (p *Progress) Note(now time.Time, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.write(p.narrator.entry(now, entry{text: text, kind: noteEntry}))
}

// Tick shows what is being awaited. Call it about ten times a second.
func (p *Progress) Tick(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.paused {
		p.write(p.narrator.refresh(now, p.activity))
	}
}

// Pause leaves the output to the caller, until it calls resume.
func (p *Progress) Pause() (resume func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.write(p.narrator.erase())
	p.paused = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.paused = false
		p.write(string(p.held))
		p.held = nil
	}
}

func (p *Progress) write(text string) {
	if p.paused {
		p.held = append(p.held, text...)
	} else if text != "" {
		_, _ = io.WriteString(p.out, text)
	}
}
