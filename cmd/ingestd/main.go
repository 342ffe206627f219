// Command ingestd receives ST 2110-20 video from DPDK queues into MXL grain rings.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/plan"
	"github.com/ingestd/ingestd/internal/textfile"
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
		return
	}
	message, code := strings.ReplaceAll(err.Error(), "\n", "; "), exitFailed
	if !ran {
		message = fmt.Sprintf("%s; see \"%s --help\"", strings.Join(strings.Fields(err.Error()), " "), command.CommandPath())
	}
	if !ran || errors.As(err, new(*plan.ConfigError)) {
		code = exitUsage
	}
	fmt.Fprintln(os.Stderr, "ingestd:", textfile.Printable(message))
	os.Exit(code)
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
		Short: "Receive ST 2110-20 video from DPDK queues into MXL grain rings",
		Long: `ingestd receives ST 2110-20 video from DPDK queues, and writes each payload
straight into a shared-memory ring that MXL applications read.

Start with "ingestd demo", which needs no NIC, hugepages or root.`,
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	return root
}
