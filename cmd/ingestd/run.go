package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/coreos/go-systemd/v22/journal"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ingestd/ingestd/internal/daemon"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest"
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
	keepGoing := command.Flags().Bool("keep-going", false, "start without the flows that cannot be admitted; a reload tries them again")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return daemon.Run(command.Context(), daemon.Options{ConfigPath: *path, Kernel: kernel, KeepGoing: *keepGoing}, newDaemonLogger(level, *logJSON))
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
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(stderr)), level))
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
		for _, warning := range changes.Warnings {
			say(command.ErrOrStderr(), "warning: %s", warning)
		}
		return report(*asJSON, changes, func(out io.Writer) { printChanges(out, changes) })
	}
	return command
}

func printChanges(out io.Writer, changes ingest.Changes) {
	each := func(format string, names []string) {
		for _, name := range names {
			say(out, format, name)
		}
	}
	each("added %s", changes.Added)
	each("changed %s", changes.Changed)
	each("removed %s", changes.Removed)
	each("failed %s", changes.Failed)
	fmt.Fprintf(out, "%d unchanged\n", changes.Unchanged)
	each("readers of %s must reopen it", changes.Reopen)
}
