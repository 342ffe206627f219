package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/replicate"
	"github.com/ingestd/ingestd/internal/status"
)

func init() { register(newFabricCommand) }

func newFabricCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fabric",
		Short: "Replicate a flow to other hosts over libfabric",
		Long: `Replicate a flow to other hosts over libfabric, compatibly with MXL Fabrics.
Start "receive" on each target, copy the description that it writes to the
source's host, and start "send" there.`,
	}
	command.AddCommand(newSendCommand(), newReceiveCommand())
	return command
}

func addProvider(command *cobra.Command) *config.Replica {
	replica := new(config.Replica)
	addChecked(command, "provider", "NAME", "tcp", "libfabric's provider; verbs has run only on soft-RoCE, and efa never", replica.SetProvider, "tcp", "verbs", "efa", "shm")
	return replica
}

func newSendCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "send [--domain DIR] --flow ID --target-info FILE...",
		Short: "Replicate a live flow to each target",
		Long: `Replicate a live video, audio or data flow, of any MXL writer, until SIGTERM or
SIGINT. A target that is slow or away holds up no other. Its description is read
again for each new connection, and sending resumes at the head.`,
		Example: "  ingestd fabric send --domain /dev/shm/mxl --flow cam1 --target-info b.json c.json",
	}
	place := addPlace(command)
	flow := command.Flags().String("flow", "", "the flow's `ID` or name")
	paths := command.Flags().StringArray("target-info", nil, "the description `FILE` that a receiver wrote; more may follow")
	must(command.MarkFlagRequired("flow"))
	must(command.MarkFlagRequired("target-info"))
	provider, asJSON := addProvider(command), addJSON(command)
	command.RunE = func(command *cobra.Command, more []string) error {
		domain, id, err := place.find(*flow)
		if err != nil {
			return err
		}
		var replicas []config.Replica
		for _, path := range slices.Concat(*paths, more) {
			replicas = append(replicas, config.Replica{TargetInfo: path, Provider: provider.Provider})
		}
		result, err := replicate.Send(command.Context(), domain, id, replicas, newLogger(zapcore.InfoLevel, false, true))
		if result == nil {
			return err
		}
		return errors.Join(err, report(*asJSON, result, func(out io.Writer) {
			printTable(out, sentRows(result.Targets))
			say(out, "Registrations: %d", result.Registrations)
		}))
	}
	return command
}

func sentRows(targets []status.Target) [][]any {
	if slices.ContainsFunc(targets, func(t status.Target) bool { return t.Samples != status.TargetSamples{} }) {
		rows := [][]any{{"TARGET", "ADDRESS", "STATE", "SAMPLES", "SKIPPED", "CONNECTIONS"}}
		for _, t := range targets {
			rows = append(rows, []any{t.TargetInfo, orDash(t.Address), t.State, t.Samples.Sent, t.Samples.Skipped, t.Connections})
		}
		return rows
	}
	rows := [][]any{{"TARGET", "ADDRESS", "STATE", "COMPLETE", "INVALID", "OVERWRITTEN", "SKIPPED", "CONNECTIONS"}}
	for _, t := range targets {
		rows = append(rows, []any{t.TargetInfo, orDash(t.Address), t.State, t.Grains.Complete, t.Grains.Invalid, t.Grains.Overwritten, t.Grains.Skipped, t.Connections})
	}
	return rows
}

func newReceiveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "receive --domain DIR --flow-def FILE --listen HOST:PORT --target-info OUT",
		Short: "Create a flow, and let a sender fill it",
		Long: `Create a flow, write the description that a sender needs, and take its grains
or samples until SIGTERM or SIGINT. The flow then stays in the domain.

Whoever holds the description and can reach the port can write to the ring.`,
		Example: "  ingestd fabric receive --domain /dev/shm/mxl --flow-def flow_def.json --listen 192.0.2.20:9000 --target-info b.json",
		Args:    cobra.NoArgs,
	}
	options, ring := replicate.ReceiveOptions{}, config.DefaultOptions()
	var dir string
	addDomain(command, &dir, true, "the MXL domain to create the flow in")
	command.Flags().StringVar(&options.FlowDef, "flow-def", "", "a copy of the source flow's flow_def.json `FILE`")
	command.Flags().StringVar(&options.TargetInfo, "target-info", "", "the description `FILE` to write, for its owner only")
	addChecked(command, "listen", "HOST:PORT", "", "the one address to listen on; port 0 takes a free one", func(text string) (err error) {
		options.Listen, err = resolveListen(text)
		return err
	})
	for _, name := range []string{"flow-def", "listen", "target-info"} {
		must(command.MarkFlagRequired(name))
	}
	addChecked(command, "grains", "N", "", "slots in the ring (default: from the domain's history duration)", func(text string) error { return ring.Set("grains", text) })
	addChecked(command, "layout", "NAME", "", "files or pool (default: files, unless the domain's options say pool)", func(text string) error { return ring.Set("layout", text) }, "files", "pool")
	provider, asJSON := addProvider(command), addJSON(command)
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if options.Domain, err = grainpool.OpenDomain(dir); err != nil {
			return err
		}
		options.Provider, options.Grains, options.Layout = provider.Provider, ring.Grains, ring.Layout
		options.Log = newLogger(zapcore.InfoLevel, false, true)
		result, err := replicate.Receive(command.Context(), options)
		if result == nil {
			return err
		}
		return errors.Join(err, report(*asJSON, result, func(out io.Writer) {
			counts := fmt.Sprintf("%d grains complete and %d invalid", result.Grains.Complete, result.Grains.Invalid)
			if result.Samples != nil {
				counts = fmt.Sprintf("%d samples received and %d silenced", result.Samples.Received, result.Samples.Silenced)
			}
			say(out, "Flow %s: %s. Connections: %d, and %d refused. Registrations: %d.",
				result.ID, counts, result.Connections, result.Refused, result.Registrations)
		}))
	}
	return command
}

func resolveListen(text string) (netip.AddrPort, error) {
	resolved, err := net.ResolveTCPAddr("tcp", text)
	if err != nil || resolved.IP == nil || resolved.IP.IsUnspecified() {
		return netip.AddrPort{}, errors.New("give the address at which senders reach this host, and a port, like 192.0.2.20:9000")
	}
	return netip.AddrPortFrom(resolved.AddrPort().Addr().Unmap(), uint16(resolved.Port)), nil
}
