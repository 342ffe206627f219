package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingestd/ingestd/internal/tools/bench"
	"github.com/ingestd/ingestd/internal/tools/sender"
)

func init() { register(newBenchCommand) }

func newBenchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "bench",
		Short: "Measure the engine beside its baselines on this host",
		Long: `Measure the CPU time for a packet, with the variants taking turns in one run:

  engine       the real receive loop, from mbufs to published v210 grains
  two_pass     copy into a staging picture, then convert it
  limit        only stream bytes into the rings
  zero_copy    the loop for raw flows whose payloads the NIC has placed
  with_audio   with --audio: engine, with audio packets between the video's
  with_timing  with --timing: engine, while it times packets for ST 2110-21

With --live, the polling thread first runs at the real rate, behind a queue of 4,096 that
another core fills. Without --flows, that finds the most flows that this host keeps up with.

The NIC and its driver are left out. The pictures that the engine made are checked.`,
		Args: cobra.NoArgs,
	}
	var workload bench.Workload
	var rounds int
	var domain string
	addWorkload(command, &workload)
	addNumber(command, &rounds, "rounds", 9, 1, 1000, "rounds to take the median of")
	addDomain(command, &domain, false, "a directory on tmpfs for the rings, if /dev/shm is too small")
	live := addLive(command)
	asJSON := addJSON(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if workload.Plant && !command.Flags().Changed("legs") {
			workload.Legs = 2
		}
		return withScratchDomain(domain, func(dir string) error {
			workload.Domain = dir
			result, err := live.run(command, workload, rounds)
			if err != nil {
				return err
			}
			return report(*asJSON, result, func(out io.Writer) { printBench(out, result) })
		})
	}
	return command
}

func addWorkload(command *cobra.Command, workload *bench.Workload) {
	addChecked(command, "workload", "NAME", "video", "video, or plant: two legs, and audio and ancillary data for each camera", func(name string) error {
		if name != "video" && name != "plant" {
			return errors.New("give video or plant")
		}
		workload.Plant = name == "plant"
		return nil
	})
	addNumber(command, &workload.Flows, "flows", 16, 1, bench.MaxFlows, "flows, interleaved packet by packet")
	addFormat(command, &workload.Format)
	addNumber(command, &workload.PacketSize, "packet-size", 1200, 5, sender.MaxPacketSize, "bytes of pixels in a packet")
	addNumber(command, &workload.Legs, "legs", 1, 1, 2, "2 for ST 2022-7")
	addNumber(command, &workload.Cores, "cores", 1, 1, 32, "polling cores, with a queue each")
	addNumber(command, &workload.AudioFlows, "audio", 0, 0, 8, "audio flows with each video flow: 8 channels at 125 µs")
	addKernel(command, &workload.Kernel)
	addNumber(command, &workload.Headers.VLANTags, "vlans", 0, 0, 2, "VLAN tags on each packet of video")
	addNumber(command, &workload.Share, "share", 1, 1, bench.MaxFlows, "flows that receive each stream")
	command.Flags().BoolVar(&workload.Headers.RTPExtension, "rtp-extension", false, "give each packet of video an RTP header extension")
	command.Flags().BoolVar(&workload.Cold, "cold", false, "flush each packet from the caches, as behind a NIC that writes to memory")
	command.Flags().BoolVar(&workload.Timing, "timing", false, "also measure the engine with ST 2110-21 analysis on")
}

func describeWorkload(r bench.Result) string {
	parts := []string{fmt.Sprintf("%d flows of %s, %d-byte packets, %d leg(s), %d core(s), %s kernel", r.Flows, r.Format, r.PacketSize, r.Legs, r.Cores, r.Kernel)}
	add := func(applies bool, text string) {
		if applies {
			parts = append(parts, text)
		}
	}
	add(r.Workload == "plant", fmt.Sprintf("with %d flows of audio and %d of data", r.AudioFlows, r.Flows))
	add(r.VLANs > 0, fmt.Sprintf("%d VLAN tag(s)", r.VLANs))
	add(r.RTPExtension, "an RTP extension")
	add(r.Share > 1, fmt.Sprintf("%d flows to an address", r.Share))
	add(r.Cold, "cold packets")
	return strings.Join(parts, ", ")
}

func printBench(out io.Writer, r bench.Result) {
	say(out, "%s", describeWorkload(r))
	fmt.Fprintln(out)
	rows := [][]any{{"VARIANT", "NS/PACKET", "SPREAD", "× LIMIT"}}
	add := func(name string, ns, spread float64) {
		if ns > 0 {
			rows = append(rows, []any{name, fmt.Sprintf("%.1f", ns), fmt.Sprintf("%.0f%%", 100*spread), fmt.Sprintf("%.2f", ns/r.NsPerPacket.Limit)})
		}
	}
	add("limit", r.NsPerPacket.Limit, r.Spread.Limit)
	add("engine", r.NsPerPacket.Engine, r.Spread.Engine)
	add("with_audio", r.NsPerPacket.WithAudio, r.Spread.WithAudio)
	add("with_timing", r.NsPerPacket.WithTiming, r.Spread.WithTiming)
	add("two_pass", r.NsPerPacket.TwoPass, r.Spread.TwoPass)
	add("zero_copy", r.NsPerPacket.ZeroCopy, r.Spread.ZeroCopy)
	printTable(out, rows)
	fmt.Fprintln(out)
	say(out, "The engine is %.1f× as fast as two_pass, with %.2g allocations a packet. %d pictures were checked.", r.NsPerPacket.TwoPass/r.NsPerPacket.Engine, r.AllocsPerPacket, r.PicturesChecked)
	if r.NsPerPacket.WithAudio > 0 {
		say(out, "With %d audio flows the loop takes %.2f× as long, which is %.0f ns for each audio packet.",
			r.AudioFlows, r.NsPerPacket.WithAudio/r.NsPerPacket.Engine, r.NsPerAudioPacket)
	}
	if r.NsPerPacket.WithTiming > 0 {
		say(out, "With timing the loop takes %.2f× as long. The analysis itself runs on another core.", r.NsPerPacket.WithTiming/r.NsPerPacket.Engine)
	}
	say(out, "One core could carry %d such flows, before the cost of the NIC's driver.", r.FlowsPerCore)
	if r.Live != nil {
		fmt.Fprintln(out)
		printLive(out, r.Live)
	}
}
