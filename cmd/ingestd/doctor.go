package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/tools/doctor"
)

func init() { register(newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check the host, and give the fix for each finding",
		Long: `Check the IOMMU, drivers, memory, the domain, the stored state, the NMOS node's
address, the clock, the cores and the budget. If the daemon runs and watches PTP,
it also gives the grandmaster, and how far the clock is from it.
It only reads. Run it as the daemon's user. It exits with 1 if it finds
something that would keep the daemon from starting, and with 0 for warnings.`,
		Args: cobra.NoArgs,
	}
	path, asJSON := command.Flags().StringP("config", "c", "", "check the host for this config `FILE`"), addJSON(command)
	must(command.MarkFlagFilename("config", "yaml", "yml"))
	command.RunE = func(*cobra.Command, []string) error {
		findings, err := doctor.Examine(*path)
		if err != nil {
			return err
		}
		failures := 0
		for _, f := range findings {
			if f.Level == doctor.Fail {
				failures++
			}
		}
		err = report(*asJSON, map[string]any{"findings": findings}, func(out io.Writer) {
			for _, f := range findings {
				if say(out, "%-4s  %-13s  %s", f.Level, f.Check, f.Message); f.Fix != "" {
					say(out, "%19s  %s", "fix:", f.Fix)
				}
			}
		})
		if err == nil && failures > 0 {
			err = fmt.Errorf("%d check(s) failed; each is listed with its fix", failures)
		}
		return err
	}
	return command
}
