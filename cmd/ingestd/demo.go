package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/tools/demo"
)

func init() { register(newDemoCommand) }

func newDemoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "demo",
		Short: "Receive a built-in 1080p camera, and check every picture, sample and grain of data",
		Long: `A built-in 1080p59.94 camera, with 8 channels of sound and time code, feeds the engine
through a DPDK virtual device at the real rate. All three flows are read back and compared.
It needs no NIC, hugepages or root.

With --web, several small cameras are shown on the multiviewer page instead, until stopped.`,
		Args: cobra.NoArgs,
	}
	options := demo.Options{Log: newLogger(zapcore.WarnLevel, false, false)}
	var domain string
	addDomain(command, &domain, false, "put the flows in this MXL domain, and leave them there")
	addChecked(command, "duration", "TIME", "3s", "how long to send", func(text string) (err error) {
		if options.Duration, err = time.ParseDuration(text); err != nil || options.Duration <= 0 {
			return errors.New("give a time with a unit, like 10s")
		}
		return nil
	})
	var address string
	addChecked(command, "web", "HOST:PORT", "", "show several flows on the page at this address, until stopped", func(text string) error {
		address = text
		if _, port, err := net.SplitHostPort(text); err != nil || port == "" {
			return errors.New("give an address with a port, like 127.0.0.1:9464")
		}
		return nil
	})
	addKernel(command, &options.Kernel)
	asJSON := addJSON(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		options.Started = func(flow config.Flow) {
			say(os.Stderr, "Sending %s with sound and data for %s, into flow %s", flow.Stream.Format, options.Duration, flow.FlowID())
		}
		return withScratchDomain(domain, func(dir string) error {
			options.Domain = dir
			if address != "" {
				return showDemo(command, options, address, *asJSON)
			}
			result, err := demo.Run(command.Context(), options)
			if result.Document == nil {
				return err
			}
			return errors.Join(err, report(*asJSON, result, func(out io.Writer) {
				printCounters(out, result.Flows)
				printAlarms(out, result.Flows)
				fmt.Fprintln(out)
				printBudget(out, result.Memseg)
				say(out, "Pictures: %d sent, %d read back bit for bit, %d wrong (%s kernel).", result.Sent, result.Exact, result.Wrong, result.Kernel)
				say(out, "Samples: %d sent, %d read back bit for bit, %d wrong.", result.SamplesSent, result.SamplesExact, result.SamplesWrong)
				say(out, "Data grains: %d sent, %d read back bit for bit, %d wrong.", result.DataSent, result.DataExact, result.DataWrong)
				if domain != "" {
					say(out, "The flows are in %s. To see the picture: ingestd snapshot demo --domain %s -o demo.png", domain, shellescape.Quote(domain))
				}
			}))
		})
	}
	return command
}

func showDemo(command *cobra.Command, options demo.Options, address string, asJSON bool) error {
	ctx := command.Context()
	if command.Flags().Changed("duration") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, options.Duration)
		defer cancel()
	}
	last, err := demo.Show(ctx, options, address, func(url string) {
		say(os.Stderr, "The page is at %s until you press Ctrl-C.", url)
		say(os.Stderr, "%s", demo.Script)
	})
	if err != nil {
		return err
	}
	return report(asJSON, last, func(out io.Writer) { printCounters(out, last.Flows) })
}
