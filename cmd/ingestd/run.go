package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ingestd/ingestd/internal/daemon"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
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
		return daemon.Run(command.Context(), *path, kernel, newDaemonLogger(level, *logJSON))
	}
	return command
}

// newDaemonLogger leaves the time to systemd's journal, and gives it each line's priority.
func newDaemonLogger(level zapcore.Level, asJSON bool) *zap.Logger {
	if inJournal, _ := journal.StderrIsJournalStream(); !inJournal || asJSON {
		return newLogger(level, asJSON, true)
	}
	priorities := map[zapcore.Level]journal.Priority{zapcore.InfoLevel: journal.PriInfo, zapcore.WarnLevel: journal.PriWarning}
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		LevelKey: "level", MessageKey: "msg", ConsoleSeparator: " ", EncodeDuration: zapcore.StringDurationEncoder,
		EncodeLevel: func(level zapcore.Level, out zapcore.PrimitiveArrayEncoder) {
			out.AppendString(fmt.Sprintf("<%d>%s", cmp.Or(priorities[level], journal.PriErr), level))
		},
	})
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level))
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
