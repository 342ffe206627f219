package main

import (
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/ingestd/ingestd/internal/version"
)

func init() { register(newManCommand) }

func newManCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man DIR",
		Short:  "Write a manual page for each command, for a package",
		Hidden: true,
		Args:   needsOne("one directory"),
		RunE: func(command *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			command.Root().DisableAutoGenTag = true
			return doc.GenManTree(command.Root(), &doc.GenManHeader{Section: "1", Source: "ingestd " + version.String(), Manual: "ingestd manual"}, args[0])
		},
	}
}
