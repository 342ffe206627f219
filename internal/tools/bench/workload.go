package bench

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/machine/cpus"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/st2110"
)

const (
	// buffers is how many packets wait at once, as in a NIC's ring.
	buffers = 4096
	grains  = 8
	// plantAudioFlows go with each camera of a plant.
	plantAudioFlows = 2
)

// Workload is what to receive.
type Workload struct {
	Format                         st2110.Format
	Flows, PacketSize, Legs, Cores int
	// Plant gives each camera its sound and ancillary data.
	Plant bool
	// AudioFlows go with each video flow, in a variant of their own.
	AudioFlows int
	// Timing has each leg judged by ST 2110-21, in a variant of its own.
	Timing bool
	// Cold leaves each packet in memory, and in no cache.
	Cold    bool
	Headers Headers
	// Share is how many flows receive each stream. 0 is as 1.
	Share  int
	Kernel *pixels.Kernel
	// Domain is an empty directory on tmpfs.
	Domain string
}

func (w *Workload) name() string {
	if w.Plant {
		return "plant"
	}
	return "video"
}

func (w *Workload) audioFlowsEach() int {
	if w.Plant {
		return plantAudioFlows
	}
	return w.AudioFlows
}

func (w *Workload) share() int { return max(w.Share, 1) }

func (w *Workload) validate() error {
	allowed, err := cpus.Allowed()
	if err != nil {
		return err
	}
	if err := w.findConflict(len(allowed)); err != nil {
		return usage.Wrong(err)
	}
	return nil
}

func (w *Workload) findConflict(allowedCores int) error {
	switch {
	case w.Cores > allowedCores || w.Cores > w.Flows:
		return fmt.Errorf("%d cores is more than this process has (%d), or than there are flows", w.Cores, allowedCores)
	case w.Plant && w.Legs != 2:
		return errors.New("a plant has two legs: leave out --legs")
	case w.Plant && w.AudioFlows > 0:
		return errors.New("a plant has its own audio: leave out --audio")
	case w.Cores > 1 && (w.audioFlowsEach() > 0 || w.share() > 1):
		return errors.New("audio and shared addresses are measured on one core: leave out --cores")
	case w.Flows%w.share() != 0:
		return fmt.Errorf("%d flows cannot share their addresses in %ds: give --flows a multiple of --share", w.Flows, w.Share)
	}
	return nil
}

// flowName differs between the rigs of one run, which share a domain.
func (w *Workload) flowName(kind string, i int) string {
	switch {
	case w.AudioFlows > 0:
		return fmt.Sprint("mixed-", kind, i)
	case w.Timing:
		return fmt.Sprint("timed-", kind, i)
	}
	return fmt.Sprint("bench-", kind, i)
}

// videoFlow returns flow number i, whose legs are all on one port.
func (w *Workload) videoFlow(i int, port string) config.Flow {
	flow := config.Flow{
		Name:    w.flowName("video", i),
		Stream:  sender.Describe(w.Format, i/w.share(), w.Legs),
		Ports:   slices.Repeat([]string{port}, w.Legs),
		Options: config.DefaultOptions(),
	}
	flow.Timing = w.Timing
	flow.Grains = grains
	flow.Hugepages = "off"
	// At high rates the default would need a longer ring.
	twoPictures := 2 * time.Second * time.Duration(w.Format.Rate.Den) / time.Duration(w.Format.Rate.Num)
	flow.MaxSkew = min(flow.MaxSkew, twoPictures)
	return flow
}
