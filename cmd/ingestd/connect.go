package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/daemon"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
)

func init() { register(newConnectCommand, newDisconnectCommand) }

func newConnectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "connect FLOW --sdp FILE",
		Short: "Switch a running flow to another source",
		Long: `Switch a flow of the running daemon to the source that an SDP file describes, and
wait until it is switched. With the same format, the ring and its readers stay.
The connection is stored, and lasts until the next or until the flow's own SDP file changes.`,
		Args: needsOne("one flow's name, and --sdp before the SDP file"),
	}
	path := command.Flags().String("sdp", "", "the new source's SDP `FILE`")
	must(command.MarkFlagRequired("sdp"))
	must(command.MarkFlagFilename("sdp", "sdp"))
	dir, asJSON := addRuntimeDir(command), addJSON(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		done, err := daemon.Connect(*dir, args[0], *path)
		if err != nil {
			return err
		}
		for _, warning := range done.Warnings {
			say(command.ErrOrStderr(), "warning: %s", warning)
		}
		return report(*asJSON, done, func(out io.Writer) { printConnection(out, done) })
	}
	return command
}

func newDisconnectCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "disconnect FLOW",
		Short: "Park a running flow",
		Long: `Have a flow of the running daemon leave its source. It keeps its ring and its readers,
and raises no alarm. It stays parked until it is connected, or its own SDP file changes.`,
		Args: needsOne("one flow's name"),
	}
	dir, asJSON := addRuntimeDir(command), addJSON(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		done, err := daemon.Disconnect(*dir, args[0])
		if err != nil {
			return err
		}
		return report(*asJSON, done, func(out io.Writer) { say(out, "disconnected %s", done.Flow) })
	}
	return command
}

func printConnection(out io.Writer, done switchboard.Switch) {
	say(out, "connected %s to %s", done.Flow, done.New)
	if done.Reopen {
		say(out, "%s has a new ring, with the id %s: its readers must open that", done.Flow, done.ID)
	}
}
