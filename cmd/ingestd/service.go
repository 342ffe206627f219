package main

import (
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ingestd/ingestd/internal/process"
)

// services are the commands that carry live video until they are stopped.
var services = []string{"ingestd run", "ingestd fabric send", "ingestd fabric receive"}

var (
	// stderr takes the log and the last error. For a service it never blocks.
	stderr      io.Writer = os.Stderr
	flushStderr           = func() {}
)

// shieldService runs before every command.
func shieldService(command *cobra.Command, _ []string) error {
	if !slices.Contains(services, command.CommandPath()) {
		return nil
	}
	asJSON, _ := command.Flags().GetBool("log-json") // false without that flag
	log := process.NewLog(os.Stderr, func(lines int64) {
		newDaemonLogger(zapcore.WarnLevel, asJSON).Warn("the log was not being read, and lines were dropped", zap.Int64("lines", lines))
	})
	flush, err := process.Shield(log)
	if err != nil {
		return err
	}
	stderr = log
	flushStderr = flush
	return nil
}

func exit(code int) {
	flushStderr()
	os.Exit(code)
}
