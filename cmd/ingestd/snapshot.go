package main

import (
	"bytes"
	"fmt"
	"image/png"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/tools/snapshot"
)

func init() { register(newSnapshotCommand) }

func newSnapshotCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "snapshot FLOW --domain DIR -o FILE.png",
		Short:   "Save the newest good picture of a flow, by name or id",
		Example: "  ingestd snapshot cam1 --domain /dev/shm/mxl -o cam1.png",
		Args:    needsOne("one flow, by name or id"),
	}
	var dir string
	addDomain(command, &dir, true, "the MXL domain that holds the flow")
	output := command.Flags().StringP("output", "o", "", "the PNG `FILE` to write")
	must(command.MarkFlagRequired("output"))
	asJSON := addJSON(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		domain, err := grainpool.OpenDomain(dir)
		if err != nil {
			return err
		}
		id, err := snapshot.Find(domain, args[0])
		if err != nil {
			return err
		}
		reader, err := snapshot.Open(domain, id)
		if err != nil {
			return err
		}
		defer reader.Close()
		picture, index, err := snapshot.Newest(reader)
		if err != nil {
			return fmt.Errorf("flow %q: %w", args[0], err)
		}
		var encoded bytes.Buffer
		if err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&encoded, picture); err != nil {
			return err
		}
		if err := os.WriteFile(*output, encoded.Bytes(), 0o666); err != nil {
			return cannotWrite(*output, err)
		}
		size := picture.Bounds().Size()
		result := map[string]any{"file": *output, "id": id, "index": index, "width": size.X, "height": size.Y}
		return report(*asJSON, result, func(out io.Writer) { say(out, "%s: %dx%d, grain %d of flow %s", *output, size.X, size.Y, index, id) })
	}
	return command
}
