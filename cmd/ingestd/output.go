package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ingestd/ingestd/internal/usage"
)

// standardOutput is the path that stands for it.
const standardOutput = "-"

func addOutput(command *cobra.Command, usage string) *string {
	path := command.Flags().StringP("output", "o", "", usage)
	must(command.MarkFlagRequired("output"))
	return path
}

// output takes bytes that are not for people. Its file is made at the first write, so a command that is refused spoils none.
type output struct {
	path string
	file *os.File
}

// newOutput refuses a terminal, and then suggests a program to pipe into.
func newOutput(path, program string) (*output, error) {
	if path != standardOutput {
		return &output{path: path}, nil
	}
	ignoreClosedPipe()
	return &output{path: path, file: os.Stdout}, refuseTerminal(program)
}

func refuseTerminal(program string) error {
	if term.IsTerminal(int(os.Stdout.Fd())) {
		return usage.Wrong(fmt.Errorf("this would write binary data to the terminal: add \"| %s\", or \"> FILE\"", program))
	}
	return nil
}

// ignoreClosedPipe turns the signal into an error for unlessPipeClosed: a reader that has had enough is no failure.
func ignoreClosedPipe() { signal.Ignore(syscall.SIGPIPE) }

func (o *output) name() string {
	if o.path == standardOutput {
		return "standard output"
	}
	return o.path
}

func (o *output) Write(data []byte) (n int, err error) {
	if o.file == nil {
		o.file, err = os.Create(o.path)
	}
	if err == nil {
		n, err = o.file.Write(data)
	}
	if err != nil {
		return n, cannotWrite(o.name(), err)
	}
	return n, nil
}

func (o *output) Close() error {
	if o.file == nil || o.path == standardOutput {
		return nil
	}
	if err := o.file.Close(); err != nil {
		return cannotWrite(o.name(), err)
	}
	return nil
}

// report prints the command's result where it cannot mix with the data.
func (o *output) report(asJSON bool, value any, forPeople func(out io.Writer)) error {
	if o.path == standardOutput {
		return reportTo(os.Stderr, asJSON, value, forPeople)
	}
	return report(asJSON, value, forPeople)
}

func unlessPipeClosed(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}
