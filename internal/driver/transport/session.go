package transport

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
)

// maxReply guards this machine's memory from a host that never stops printing.
const maxReply = 256 << 20

var errFlood = errors.New("the reply is larger than 256 MiB")

// session is an open shell. One request at a time uses it.
type session struct {
	*process
	idleSince time.Time
}

// mark is a command that ends a reply with a marker and the last exit status.
func mark(marker string) string {
	return `printf '\n%s %s\n' ` + marker + ` "$?"`
}

// readReply reads as far as a marker. On an error it returns what came before.
func (s *session) readReply(marker string) (Reply, error) { return s.readTapped(marker, Tap{}) }

func (s *session) readTapped(marker string, tap Tap) (reply Reply, err error) {
	prefix := []byte(marker + " ")
	for atStart := true; len(reply.Output) <= maxReply; {
		line, err := s.reader.ReadSlice('\n')
		if status, found := bytes.CutPrefix(line, prefix); found && atStart && err == nil {
			reply.Output = bytes.TrimSuffix(reply.Output, []byte("\n"))
			reply.Status, err = strconv.Atoi(string(bytes.TrimSpace(status)))
			return reply, err
		}
		if atStart && tap.starts(line) {
			reply.Output = bytes.TrimSuffix(reply.Output, []byte("\n"))
			if err := tap.copy(s.reader); err != nil {
				return reply, err
			}
			continue
		}
		reply.Output = append(reply.Output, line...)
		if atStart = err == nil; !atStart && !errors.Is(err, bufio.ErrBufferFull) {
			return reply, err
		}
	}
	return Reply{}, errFlood
}

func join(cause, detail string) string {
	if detail == "" {
		return cause
	}
	return cause + ": " + detail
}

// unsentError says that a shell ended before it had the whole request, and so ran none of it.
type unsentError struct{ error }

// run sends one compound command, so none of it runs unless all of it arrives.
func (s *session) run(script Script) (Reply, error) {
	marker := rand.Text()
	if _, err := io.WriteString(s.in, "{ :\n"+script.Text+"\n} </dev/null; "+mark(marker)+"\n"); err != nil {
		return Reply{}, unsentError{s.explain(err)}
	}
	reply, err := s.readTapped(marker, script.Tap)
	return reply, s.explain(err)
}

// handOver makes text the shell's last command. Once it returns, the shell has
// stopped reading ahead, so what is written next is that command's input.
func (s *session) handOver(text string) (err error) {
	marker := rand.Text()
	if _, err = io.WriteString(s.in, "{ "+mark(marker)+"\n"+text+"\nexit; }\n"); err == nil {
		_, err = s.readReply(marker)
	}
	return s.explain(err)
}

// inputError is a failure to read what was to be sent, which is no fault of the connection.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// stream uses up the session.
func (s *session) stream(script Script, input io.Reader) (Reply, error) {
	marker := rand.Text()
	if err := s.handOver(script.Text + "\n" + mark(marker)); err != nil {
		return Reply{}, err
	}
	unreadable := make(chan error, 1)
	go func() {
		defer s.in.Close()
		buffer := make([]byte, 64<<10)
		for {
			n, err := input.Read(buffer)
			if _, refused := s.in.Write(buffer[:n]); refused != nil || errors.Is(err, io.EOF) {
				return // A script need not read all of its input.
			} else if err != nil {
				unreadable <- inputError{fmt.Errorf("reading what to send: %w", err)}
				return
			}
		}
	}()
	reply, err := s.readTapped(marker, script.Tap)
	select {
	case err := <-unreadable:
		return Reply{}, err
	default:
		return reply, s.explain(err)
	}
}

// explain replaces a pipe's error with its cause.
func (s *session) explain(err error) error {
	if err == nil || errors.Is(err, errFlood) {
		return err
	}
	return errors.New(s.lastWords())
}
