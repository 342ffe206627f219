// Package process keeps a command that runs for months from being ended or held up by what is
// around it: a log that nobody reads, a stray signal, or clients that connect and say nothing.
package process

import (
	"log"

	"github.com/ingestd/ingestd/internal/textfile"
)

// Shield prepares the process to run as a service. Whatever libraries print then goes to out.
// Call flush before the process ends.
func Shield(out *Log) (flush func(), err error) {
	if err := ignoreStraySignals(); err != nil {
		return nil, err
	}
	textfile.LimitEveryWait()
	log.SetOutput(out)
	endStdio, err := divertStdio(out)
	if err != nil {
		return nil, err
	}
	return func() {
		endStdio()
		out.flush()
	}, nil
}
