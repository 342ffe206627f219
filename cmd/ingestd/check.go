package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/tools/check"
	"github.com/ingestd/ingestd/internal/usage"
)

func init() { register(newCheckCommand) }

func newCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "Read a config or an SDP, and print what it means and would cost",
		Long: `Read a config or an SDP, and print what was understood and what it would cost.
No device is opened. The flow options apply to an SDP; a config has its own.`,
		Args: needsOne("one config or SDP file"),
	}
	loadFlow, asJSON := addFlowOptions(command), addJSON(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if !check.IsSDP(args[0]) {
			if flags := command.Flags(); flags.NFlag() > 1 || flags.NFlag() == 1 && !flags.Changed("json") {
				return usage.Wrong(errors.New("the flow options apply only to an SDP: set them in the config's flows"))
			}
			result, err := check.File(args[0])
			if err != nil {
				return err
			}
			return report(*asJSON, result, func(out io.Writer) { printCheckedConfig(out, result) })
		}
		flow, err := loadFlow(args[0])
		if err != nil {
			return err
		}
		result, err := check.SDP(flow)
		if err != nil {
			return err
		}
		return report(*asJSON, result, func(out io.Writer) { printCheckedFlow(out, result) })
	}
	return command
}

func printCheckedFlow(out io.Writer, f check.Flow) {
	format := f.Format
	var ring string
	var traffic []any
	switch {
	case f.Picture != nil:
		format += fmt.Sprintf(", %s %s %s", f.Colorimetry, f.Transfer, f.Range)
		ring = fmt.Sprintf("%d grains of %s (%s), %s, 1 memseg list", f.Grains, f.Payload, f.Layout, mebibytes(f.RingBytes))
		traffic = []any{"video", fmt.Sprintf("%.2f Gb/s a leg", f.Gbps)}
	case f.Sound != nil:
		if f.ChannelOrder != "" {
			format += ", " + f.ChannelOrder
		}
		ring = fmt.Sprintf("%d samples of float32 for each channel, %s, no memseg list", f.RingSamples, mebibytes(f.RingBytes))
		traffic = []any{"audio", fmt.Sprintf("%.1f Mb/s a leg", 1000*f.Gbps)}
	default:
		ring = fmt.Sprintf("%d grains of data (%s), %s, no memseg list", f.Grains, f.Layout, mebibytes(f.RingBytes))
	}
	rows := [][]any{{"flow", f.Name}, {"id", f.ID}, {"format", format}}
	if f.Group != f.Name {
		rows = append(rows, []any{"group", f.Group})
	}
	if len(f.Legs) == 0 {
		rows = append(rows, []any{"source", "none until it is connected"})
	}
	for i, l := range f.Legs {
		text := fmt.Sprintf("%s:%d from %s, payload type %d", l.Group, l.Port, cmp.Or(l.Source, "any source"), l.PayloadType)
		if l.ClockOffset != 0 {
			text += fmt.Sprintf(", clock offset %d", l.ClockOffset)
		}
		if l.Via != "" {
			text += ", on port " + l.Via
		}
		rows = append(rows, []any{fmt.Sprint("leg ", i+1), text})
	}
	rows = append(rows, []any{"ring", ring})
	if traffic != nil {
		rows = append(rows, traffic)
	}
	for _, warning := range f.Warnings {
		rows = append(rows, []any{"warning", warning})
	}
	printTable(out, rows)
}

func printCheckedConfig(out io.Writer, c check.Config) {
	for _, flow := range c.Flows {
		printCheckedFlow(out, flow)
		fmt.Fprintln(out)
	}
	for _, flow := range c.Awaiting {
		printTable(out, [][]any{{"flow", flow.Name}, {"ring", fmt.Sprintf("none until a source of %s is connected", flow.Media)}})
		fmt.Fprintln(out)
	}
	rows := [][]any{{"PORT", "DEVICE", "MEDIA"}}
	for _, port := range c.Ports {
		rows = append(rows, []any{port.Name, port.Device, fmt.Sprintf("%.2f Gb/s", port.Gbps)})
	}
	printTable(out, rows)
	fmt.Fprintln(out)
	say(out, "Rings: %s in %s.", mebibytes(c.RingBytes), c.Domain)
	say(out, "Memseg lists: %d of %d, beside DPDK's own. One for each grain would need %d.", c.Memseg.Flows, c.Memseg.Limit, c.Memseg.PerGrain)
	if len(c.Warnings) > 0 {
		fmt.Fprintln(out)
	}
	for _, warning := range c.Warnings {
		say(out, "warning: %s", warning)
	}
}
