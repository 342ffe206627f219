package process

import (
	"bytes"
	"io"
	"sync/atomic"
	"time"
)

const (
	// maxBacklog is how many lines are kept for a reader that has fallen behind.
	maxBacklog = 1024
	// linePatience is how long a write waits for a log that has been keeping up.
	linePatience = 100 * time.Millisecond
	// flushPatience is how long the end of the process waits for the backlog.
	flushPatience = time.Second
)

// Log is a writer of lines that never blocks for long, and never fails. While its reader keeps up,
// a line is out when Write returns, so the last ones before a crash are not lost.
type Log struct {
	out     io.Writer
	dropped func(lines int64)
	backlog chan entry
	// behind is true from a write that was not taken in time until the backlog is empty.
	behind atomic.Bool
	lost   atomic.Int64
}

type entry struct {
	line    []byte
	written chan struct{}
}

// NewLog writes to out. Once out takes lines again after some were lost, dropped is called, and may write to the Log.
func NewLog(out io.Writer, dropped func(lines int64)) *Log {
	l := &Log{out: out, dropped: dropped, backlog: make(chan entry, maxBacklog)}
	go l.drain()
	return l
}

func (l *Log) Write(line []byte) (int, error) {
	e := entry{bytes.Clone(line), make(chan struct{})}
	select {
	case l.backlog <- e:
	default:
		l.lost.Add(1)
		return len(line), nil
	}
	if l.behind.Load() {
		return len(line), nil
	}
	select {
	case <-e.written:
	case <-time.After(linePatience):
		l.behind.Store(true)
	}
	return len(line), nil
}

// flush waits a moment for the backlog to be written.
func (l *Log) flush() {
	end := entry{written: make(chan struct{})}
	tooLate := time.After(flushPatience)
	select {
	case l.backlog <- end:
	case <-tooLate:
		return
	}
	select {
	case <-end.written:
	case <-tooLate:
	}
}

func (l *Log) drain() {
	for e := range l.backlog {
		if e.line != nil {
			l.put(e.line)
		}
		close(e.written)
	}
}

func (l *Log) put(line []byte) {
	if _, err := l.out.Write(line); err != nil {
		l.lost.Add(1)
		return
	}
	if len(l.backlog) > 0 {
		return
	}
	l.behind.Store(false)
	if lost := l.lost.Swap(0); lost > 0 {
		go l.dropped(lost)
	}
}
