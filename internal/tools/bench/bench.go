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
	// WithTiming is Engine while each packet's time is noted for ST 2110-21.
	WithTiming float64 `json:"with_timing,omitempty"`
}

func (f *Figures) of(v variant) *float64 {
	return [...]*float64{
		engine: &f.Engine, twoPass: &f.TwoPass, limit: &f.Limit,
		zeroCopy: &f.ZeroCopy, withAudio: &f.WithAudio, withTiming: &f.WithTiming,
	}[v]
}

// Result is what one workload costs.
type Result struct {
	Workload     string `json:"workload"`
	Cold         bool   `json:"cold"`
	Kernel       string `json:"kernel"`
	Flows        int    `json:"flows"`
	Format       string `json:"format"`
	PacketSize   int    `json:"packet_size"`
	VLANs        int    `json:"vlans"`
	RTPExtension bool   `json:"rtp_extension"`
	Share        int    `json:"share"`
	Legs         int    `json:"legs"`
	Cores        int    `json:"cores"`
	Rounds       int    `json:"rounds"`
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
	// Live is absent unless the workload also ran at its real rate.
	Live *Live `json:"live,omitempty"`
}

// contender is a variant that is ready to be measured.
type contender struct {
	variant variant
	measure func() (ns float64, err error)
}

// field is the rigs of one run.
type field struct {
	plain, mixed *rig
	placed       *placedRig
	rigs         []*rig
	contenders   []contender
}

// Run measures a workload. The variants take turns, after one round that does not count.
func Run(ctx context.Context, workload Workload, rounds int) (result Result, err error) {
	var f field
	defer func() { err = errors.Join(err, f.close()) }()
	if err := f.open(workload); err != nil {
		return result, err
	}
	samples, err := takeTurns(ctx, f.contenders, rounds)
	if err != nil {
		return result, err
	}
	r := f.plain
	result = Result{
		Workload: workload.name(), Cold: workload.Cold, Share: workload.share(),
		VLANs: workload.Headers.VLANTags, RTPExtension: workload.Headers.RTPExtension,
		Kernel: workload.Kernel.Name, Flows: workload.Flows, Format: workload.Format.String(), PacketSize: workload.PacketSize,
		Legs: workload.Legs, Cores: workload.Cores, Rounds: rounds, PicturesChecked: r.checked,
	}
	for v, times := range samples {
		*result.NsPerPacket.of(v), *result.Spread.of(v) = summarise(times)
	}
	for _, each := range f.rigs {
		result.AllocsPerPacket = max(result.AllocsPerPacket, each.allocsPerPacket())
	}
	result.AudioFlows = workload.Flows * workload.audioFlowsEach()
	if f.mixed != nil {
		videoForEach := float64(workload.Flows*grains*r.packets*workload.Legs) / float64(f.mixed.workers[0].traffic.light.audioPackets)
		result.NsPerAudioPacket = math.Round((result.NsPerPacket.WithAudio - result.NsPerPacket.Engine) * videoForEach)
	}
	result.FlowsPerCore = int(float64(r.rate.Time(1)) / (result.NsPerPacket.Engine * float64(workload.Cores*r.packets)))
	return result, nil
}

func (f *field) open(workload Workload) (err error) {
	if err := workload.validate(); err != nil {
		return err
	}
	plain := workload
	plain.AudioFlows, plain.Timing = 0, false
	if f.plain, err = f.addEngine(engine, plain); err != nil {
		return err
	}
	for _, baseline := range []variant{twoPass, limit} {
		f.add(baseline, func() (float64, error) { return f.plain.measure(baseline) })
	}
	if workload.AudioFlows > 0 {
		mixed := plain
		mixed.AudioFlows = workload.AudioFlows
		if f.mixed, err = f.addEngine(withAudio, mixed); err != nil {
			return err
		}
	}
	if workload.Timing {
		timed := plain
		timed.Timing = true
		if _, err = f.addEngine(withTiming, timed); err != nil {
			return err
		}
	}
	// It comes last, since it makes do with the memseg lists that are left.
	if f.placed, err = newPlacedRig(f.plain); f.placed != nil {
		f.add(zeroCopy, f.placed.measure)
	}
	return err
}

func (f *field) add(v variant, measure func() (float64, error)) {
	f.contenders = append(f.contenders, contender{v, measure})
}

func (f *field) addEngine(v variant, workload Workload) (*rig, error) {
	r, err := newRig(workload)
	if err != nil {
		return nil, err
	}
	f.rigs = append(f.rigs, r)
	f.add(v, func() (float64, error) { return r.measure(engine) })
	return r, nil
}

func (f *field) close() (err error) {
	if f.placed != nil {
		err = f.placed.close()
	}
	for _, r := range slices.Backward(f.rigs) {
		err = errors.Join(err, r.close())
	}
	return err
}

var errInterrupted = errors.New("interrupted")

func takeTurns(ctx context.Context, contenders []contender, rounds int) (map[variant][]float64, error) {
	samples := map[variant][]float64{}
	for round := range rounds + 1 {
		for _, c := range contenders {
			if ctx.Err() != nil {
				return nil, errInterrupted
			}
			ns, err := c.measure()
			if err != nil {
				return nil, err
			}
			if round > 0 {
				samples[c.variant] = append(samples[c.variant], ns)
			}
		}
	}
	return samples, nil
}

func summarise(samples []float64) (median, spread float64) {
	slices.Sort(samples)
	n := len(samples)
	median = (samples[n/2] + samples[(n-1)/2]) / 2
	return math.Round(median*100) / 100, rounded((samples[n-1-n/4] - samples[n/4]) / median)
}
