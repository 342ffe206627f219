package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"github.com/ingestd/ingestd/internal/daemon"
	"github.com/ingestd/ingestd/internal/pixels"
)

func init() { register(newRunCommand, newReloadCommand) }

func newRunCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run --config FILE",
		Short: "Run the daemon",
		Long: `Run the daemon until SIGTERM or SIGINT. SIGHUP applies the config file again.
Its flows stay in the domain when it exits; a flow taken out of the config is deleted.`,
		Args: cobra.NoArgs,
	}
	path := command.Flags().StringP("config", "c", "", "the config `FILE`")
	must(command.MarkFlagRequired("config"))
	must(command.MarkFlagFilename("config", "yaml", "yml"))
	var kernel *pixels.Kernel
	addKernel(command, &kernel)
	var level zapcore.Level
	addChecked(command, "log-level", "LEVEL", "info", "the least that is logged: info, warn or error", level.Set, "info", "warn", "error")
	logJSON := command.Flags().Bool("log-json", false, "log one JSON object a line")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return daemon.Run(command.Context(), *path, kernel, newLogger(level, *logJSON, true))
	}
	return command
}

func newReloadCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "reload",
		Short: "Apply the config file again, and print what changed",
		Long: `Have the daemon read its config and SDP files again. Flows that did not change are
not disturbed. A config that is wrong or does not fit is rejected whole.`,
		Args: cobra.NoArgs,
	}
	dir, asJSON := addRuntimeDir(command), addJSON(command)
	command.RunE = func(*cobra.Command, []string) error {
		changes, err := daemon.Reload(*dir)
		if err != nil {
			return err
		}
		return report(*asJSON, changes, func(out io.Writer) {
			for i, names := range [][]string{changes.Added, changes.Changed, changes.Removed} {
				for _, name := range names {
					say(out, "%s %s", []string{"added", "changed", "removed"}[i], name)
				}
			}
			fmt.Fprintf(out, "%d unchanged\n", changes.Unchanged)
		})
	}
	return command
}
