// Command ingestd receives ST 2110 video, audio and ancillary data from DPDK queues into MXL grain rings.
package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/internal/version"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// commands holds the constructors that each command's file registers.
var commands []func() *cobra.Command

func register(constructors ...func() *cobra.Command) { commands = append(commands, constructors...) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	root, ran := newRootCommand(), false
	markRuns(root, &ran)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		exit(0)
	}
	message, code := strings.ReplaceAll(err.Error(), "\n", "; "), exitFailed
	if !ran {
		message = fmt.Sprintf("%s; see \"%s --help\"", err, command.CommandPath())
	}
	if !ran || errors.As(err, new(*usage.Error)) {
		code = exitUsage
	}
	fmt.Fprintln(stderr, "ingestd:", textfile.Printable(message))
	exit(code)
}

// markRuns notes when a command's own work starts. Any error before that is wrong usage.
func markRuns(command *cobra.Command, ran *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*ran = true
			return run(command, args)
		}
	}
	for _, child := range command.Commands() {
		markRuns(child, ran)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "ingestd",
		Short: "Receive ST 2110 video, audio and data from DPDK queues into MXL rings",
		Long: `ingestd receives ST 2110 video, audio and ancillary data from DPDK queues, and writes
each payload straight into a shared-memory ring that MXL applications read.

Start with "ingestd demo", which needs no NIC, hugepages or root.`,
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,

		PersistentPreRunE: shieldService,
	}
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	root.InitDefaultCompletionCmd()
	refuseUnknownCommands(root)
	return root
}

// refuseUnknownCommands covers each group of commands. Below the root, cobra would print help and succeed.
func refuseUnknownCommands(group *cobra.Command) {
	if !group.HasSubCommands() {
		return
	}
	group.SuggestionsMinimumDistance = 2
	group.RunE = func(*cobra.Command, []string) error { return group.Help() }
	group.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if similar := group.SuggestionsFor(args[0]); len(similar) > 0 {
			return fmt.Errorf("unknown command %q (did you mean %q?)", args[0], similar[0])
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
	for _, child := range group.Commands() {
		refuseUnknownCommands(child)
	}
}
