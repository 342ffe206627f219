package textfile

import (
	"errors"
	"sync"
	"time"
)

var errNoAnswer = errors.New("its file system does not answer: check the mount, or keep the file on a local disk")

var outages = &outageList{patience: 5 * time.Second, files: map[string]outage{}}

// outageList bounds what files that block can cost. A call into a dead mount
// cannot be interrupted, so it is left behind, and keeps a thread until it returns.
type outageList struct {
	patience time.Duration

	lock  sync.Mutex
	files map[string]outage
	// gaveUpAt is when a read last ran out of time.
	gaveUpAt time.Time
}

// outage is a file with a read that has not returned.
type outage struct{ since, retryAt time.Time }

type outcome struct {
	data []byte
	err  error
}

// attempt runs a read, and waits for it as long as is reasonable.
func (l *outageList) attempt(path string, read func(path string, deadline time.Time) ([]byte, error)) ([]byte, error) {
	started := time.Now()
	patience := l.patienceFor(path)
	if patience == 0 {
		return nil, errNoAnswer
	}
	done := make(chan outcome, 1)
	go func() {
		data, err := read(path, started.Add(patience*4/5)) // a read that can give up says why
		l.lock.Lock()
		defer l.lock.Unlock()
		delete(l.files, path)
		if errors.Is(err, errIdlePipe) {
			l.gaveUpAt = time.Now()
		}
		done <- outcome{data, err}
	}()
	// Time is counted in steps, so that a pause of the whole process is not blamed on the file.
	const steps = 10
	for range steps {
		select {
		case result := <-done:
			return result.data, result.err
		case <-time.After(patience / steps):
		}
	}
	return l.giveUp(path, started, done)
}

// patienceFor is 0 for a file that is not to be tried yet.
func (l *outageList) patienceFor(path string) time.Duration {
	l.lock.Lock()
	defer l.lock.Unlock()
	switch {
	case time.Now().Before(l.files[path].retryAt):
		return 0
	case time.Since(l.gaveUpAt) < l.patience/5:
		return l.patience / 20 // a config may name a hundred more files on the same mount
	}
	return l.patience
}

func (l *outageList) giveUp(path string, started time.Time, done <-chan outcome) ([]byte, error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if len(done) > 0 {
		result := <-done
		return result.data, result.err
	}
	file, known := l.files[path]
	if !known {
		file.since = started
	}
	// Each pause doubles the outage's length, so that even years leave only a few threads behind.
	l.gaveUpAt = time.Now()
	file.retryAt = l.gaveUpAt.Add(l.gaveUpAt.Sub(file.since))
	l.files[path] = file
	return nil, errNoAnswer
}
