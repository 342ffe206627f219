package process

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"testing"
)

func TestALineIsOutAfterFlush(t *testing.T) {
	var out bytes.Buffer
	log := NewLog(&out, func(int64) { t.Error("a line was dropped") })
	fmt.Fprintln(log, "one")
	fmt.Fprintln(log, "two")
	log.flush()
	if out.String() != "one\ntwo\n" {
		t.Errorf("got %q", &out)
	}
}

func TestAStuckLogKeepsItsBacklogAndCountsTheRest(t *testing.T) {
	const written = 3 * maxBacklog
	in, out := io.Pipe()
	var log *Log
	log = NewLog(out, func(lines int64) { fmt.Fprintln(log, "dropped", lines) })
	for i := range written {
		fmt.Fprintln(log, i)
	}
	log.flush() // it must give up

	lines := bufio.NewScanner(in)
	kept := 0
	for lines.Scan() && lines.Text() == fmt.Sprint(kept) {
		kept++
	}
	if kept < maxBacklog || lines.Text() != fmt.Sprint("dropped ", written-kept) {
		t.Errorf("after %d lines came %q", kept, lines.Text())
	}
}
