package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/tools/inventory"
)

func init() { register(newFlowsCommand, newRemoveCommand) }

func newFlowsCommand() *cobra.Command {
	command := &cobra.Command{Use: "flows", Short: "List the daemon's flows, or with --domain every flow of a domain", Args: cobra.NoArgs}
	var domain string
	addDomain(command, &domain, false, "list this MXL domain, with no daemon")
	dir, asJSON := addRuntimeDir(command), addJSON(command)
	command.RunE = func(*cobra.Command, []string) error {
		if domain != "" {
			return listDomain(domain, *asJSON)
		}
		d, err := readStatus(*dir)
		if err != nil {
			return err
		}
		return report(*asJSON, d.Flows, func(out io.Writer) {
			printFlows(out, d.Flows)
			printConnections(out, d.Flows)
			printAlarms(out, d.Flows)
		})
	}
	return command
}

func listDomain(dir string, asJSON bool) error {
	domain, err := grainpool.OpenDomain(dir)
	if err != nil {
		return err
	}
	flows, err := inventory.List(domain)
	if err != nil {
		return err
	}
	return report(asJSON, flows, func(out io.Writer) { printInventory(out, flows) })
}

func printInventory(out io.Writer, flows []inventory.Flow) {
	rows := [][]any{{"FLOW", "MEDIA", "FORMAT", "SIZE", "WRITER", "OURS", "NEWEST", "ID"}}
	for _, f := range flows {
		yesOrNo := map[bool]string{true: "yes", false: "no"}
		if f.Error != "" {
			yesOrNo[false] = "?"
		}
		age := "-"
		if f.AgeSeconds != nil {
			age = describeAge(*f.AgeSeconds)
		}
		rows = append(rows, []any{orDash(f.Name), orDash(f.Media), orDash(f.Format), mebibytes(f.Bytes), yesOrNo[f.HasWriter], yesOrNo[f.Ours], age, f.ID})
	}
	printTable(out, rows)
	for _, f := range flows {
		if f.Error != "" {
			say(out, "NOTE %s cannot be read: %s", f.ID, f.Error)
		}
	}
}

func newRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "rm FLOW...",
		Short:   "Remove flows that ingestd made and that no writer holds",
		Example: "  ingestd flows --domain /dev/shm/mxl\n  ingestd rm bars --domain /dev/shm/mxl",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("rm takes one or more flows, by name or id")
			}
			return nil
		},
	}
	place, asJSON := addPlace(command), addJSON(command)
	command.ValidArgsFunction = place.complete
	command.RunE = func(_ *cobra.Command, names []string) error {
		domain, _, err := place.open()
		if err != nil {
			return err
		}
		removed, err := inventory.RemoveAll(domain, names)
		if len(removed) == 0 {
			return err
		}
		return errors.Join(err, report(*asJSON, removed, func(out io.Writer) { printRemoved(out, removed) }))
	}
	return command
}

func printRemoved(out io.Writer, removed []inventory.Removed) {
	for _, f := range removed {
		say(out, "removed %s, %s", f.Name, f.ID)
		if len(f.Left) > 0 {
			say(out, "NOTE it linked to %d file(s) that may be another flow's, and they stay, such as %s", len(f.Left), f.Left[0])
		}
	}
}
