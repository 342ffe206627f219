// Package bench measures the engine beside its baselines, in one run.
// docs/performance.md defines the workload and the variants.
package bench

import (
	"context"
	"errors"
	"math"
	"slices"
)

// Figures has one number for each variant.
type Figures struct {
	Engine   float64 `json:"engine"`
	TwoPass  float64 `json:"two_pass"`
	Limit    float64 `json:"limit"`
	ZeroCopy float64 `json:"zero_copy,omitempty"`
	// WithAudio is Engine with audio packets between the video's, for each packet of video.
	WithAudio float64 `json:"with_audio,omitempty"`
}

// Result is what one workload costs.
type Result struct {
	Workload   string `json:"workload"`
	Cold       bool   `json:"cold"`
	Kernel     string `json:"kernel"`
	Flows      int    `json:"flows"`
	Format     string `json:"format"`
	PacketSize int    `json:"packet_size"`
	Legs       int    `json:"legs"`
	Cores      int    `json:"cores"`
	Rounds     int    `json:"rounds"`
	// NsPerPacket is the median of thread CPU time, for each packet of one leg. With
	// several cores it is the slowest core's time over all cores' packets.
	NsPerPacket Figures `json:"ns_per_packet"`
	// Spread is the range of the rounds' middle half, as a share of the median.
	Spread          Figures `json:"spread"`
	AllocsPerPacket float64 `json:"allocs_per_packet"`
	FlowsPerCore    int     `json:"flows_per_core"`
	PicturesChecked int     `json:"pictures_checked"`
	// AudioFlows counts them all. NsPerAudioPacket is all that WithAudio adds to Engine, for each packet of one leg.
	AudioFlows       int     `json:"audio_flows,omitempty"`
	NsPerAudioPacket float64 `json:"ns_per_audio_packet,omitempty"`
}

// Run measures a workload. The variants take turns, after one round that does not count.
func Run(ctx context.Context, workload Workload, rounds int) (result Result, err error) {
	alone := workload
	alone.AudioFlows = 0
	r, err := newRig(alone)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	placed, err := newPlacedRig(r)
	if err != nil {
		return result, err
	}
	variants, samples := []variant{engine, twoPass, limit}, map[variant][]float64{}
	if placed != nil {
		defer func() { err = errors.Join(err, placed.close()) }()
		variants = append(variants, zeroCopy)
	}
	var mixed *rig
	if workload.AudioFlows > 0 {
		if mixed, err = newRig(workload); err != nil {
			return result, err
		}
		defer func() { err = errors.Join(err, mixed.close()) }()
		variants = append(variants, withAudio)
	}
	for round := range rounds + 1 {
		for _, v := range variants {
			var ns float64
			switch {
			case ctx.Err() != nil:
				err = errors.New("interrupted")
			case v == zeroCopy:
				ns, err = placed.measure()
			case v == withAudio:
				ns, err = mixed.measure(engine)
			default:
				ns, err = r.measure(v)
			}
			if err != nil {
				return result, err
			}
			if round > 0 {
				samples[v] = append(samples[v], ns)
			}
		}
	}
	result = Result{
		Workload: workload.name(), Cold: workload.Cold,
		Kernel: workload.Kernel.Name, Flows: workload.Flows, Format: workload.Format.String(), PacketSize: workload.PacketSize,
		Legs: workload.Legs, Cores: workload.Cores, Rounds: rounds, PicturesChecked: r.checked, AllocsPerPacket: r.allocsPerPacket(),
	}
	result.NsPerPacket.Engine, result.Spread.Engine = summarise(samples[engine])
	result.NsPerPacket.TwoPass, result.Spread.TwoPass = summarise(samples[twoPass])
	result.NsPerPacket.Limit, result.Spread.Limit = summarise(samples[limit])
	if placed != nil {
		result.NsPerPacket.ZeroCopy, result.Spread.ZeroCopy = summarise(samples[zeroCopy])
	}
	if mixed != nil {
		result.NsPerPacket.WithAudio, result.Spread.WithAudio = summarise(samples[withAudio])
		sound := &mixed.workers[0].traffic.light
		result.AudioFlows = len(sound.audioFlows)
		result.AllocsPerPacket = max(result.AllocsPerPacket, mixed.allocsPerPacket())
		videoForEach := float64(workload.Flows*grains*r.packets*workload.Legs) / float64(sound.audioPackets)
		result.NsPerAudioPacket = math.Round((result.NsPerPacket.WithAudio - result.NsPerPacket.Engine) * videoForEach)
	}
	result.FlowsPerCore = int(float64(r.rate.Time(1)) / (result.NsPerPacket.Engine * float64(workload.Cores*r.packets)))
	return result, nil
}

func summarise(samples []float64) (median, spread float64) {
	slices.Sort(samples)
	n := len(samples)
	median = (samples[n/2] + samples[(n-1)/2]) / 2
	return math.Round(median*100) / 100, math.Round((samples[n-1-n/4]-samples[n/4])/median*1000) / 1000
}
