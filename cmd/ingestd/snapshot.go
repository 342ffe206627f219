package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/tools/inventory"
	"github.com/ingestd/ingestd/internal/tools/snapshot"
)

func init() { register(newSnapshotCommand) }

func newSnapshotCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "snapshot FLOW -o FILE",
		Short:   "Save the newest good picture of a flow, by name or id",
		Example: "  ingestd snapshot cam1 -o cam1.jpg\n  ingestd snapshot cam1 --domain /dev/shm/mxl -o - | display",
		Args:    needsOne("one flow, by name or id"),
	}
	place, asJSON := addPlace(command), addJSON(command)
	command.ValidArgsFunction = place.complete
	path := addOutput(command, "the `FILE` to write, or - for standard output: JPEG if it ends in .jpg, else PNG")
	command.RunE = func(_ *cobra.Command, args []string) error {
		out, err := newOutput(*path, "display")
		if err != nil {
			return err
		}
		domain, id, err := place.find(args[0])
		if err != nil {
			return err
		}
		reader, err := snapshot.Open(domain, id)
		if err != nil {
			return err
		}
		defer reader.Close()
		taken := grainpool.Now() // decoding takes a while
		picture, index, err := snapshot.Newest(reader)
		if err != nil {
			return fmt.Errorf("flow %q: %w", args[0], err)
		}
		if err := errors.Join(snapshot.Encode(out, picture, *path), out.Close()); err != nil {
			return unlessPipeClosed(err)
		}
		age := inventory.Age(reader.Info().GrainRate, index, taken)
		isOld := age.Abs() > snapshot.OldAge
		if isOld && (!*asJSON || *path != standardOutput) {
			say(os.Stderr, "warning: this picture is %s by the host's clock, and is not live: %s", describeAge(age.Seconds()), whyOld(domain, id))
		}
		size := picture.Bounds().Size()
		result := map[string]any{"file": *path, "id": id, "index": index, "width": size.X, "height": size.Y, "age_seconds": age.Seconds(), "old": isOld}
		return out.report(*asJSON, result, func(to io.Writer) {
			say(to, "%s: %dx%d, %s, grain %d of flow %s", out.name(), size.X, size.Y, describeAge(age.Seconds()), index, id)
		})
	}
	return command
}

func whyOld(domain *grainpool.Domain, id uuid.UUID) string {
	if hasWriter, err := domain.HasWriter(id); err == nil && !hasWriter {
		return "the flow has no writer"
	}
	return "its writer has no newer good one; \"ingestd status\" says why"
}
