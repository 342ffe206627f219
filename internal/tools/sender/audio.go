package sender

import (
	"fmt"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	// usualPayload is the most that fits an MTU of 1500, by ST 2110-10.
	usualPayload = 1440
	// aes3Block is the frames that carry one round of channel status.
	aes3Block = 192
)

// The flags of AM824 that are sent.
const (
	blockStart    = 0x20
	frameStart    = 0x10
	parityFlag    = 0x08
	channelStatus = 0x04
)

// Sample is what an MXL flow must hold at an index of a channel, if the camera sends in an encoding. It is never 0.
func (c Camera) Sample(encoding st2110.Encoding, index uint64, channel int) float32 {
	sample := c.sample(index, channel)
	if encoding == st2110.L16 {
		sample &^= 0xff
	}
	return float32(sample) / (1 << 23)
}

// Audio cuts one leg's sound into Ethernet frames. It does not allocate.
type Audio struct {
	// Rate is the rate of samples.
	Rate grainpool.Rate
	// Samples is how many of each channel a packet holds.
	Samples int

	wire
	camera Camera
	format st2110.AudioFormat
	index  uint64
}

// PacketSamples is the samples in a packet time, where 44.1 kHz counts as 48, as in AES67.
// A time of 0 gives 1 ms or, for more channels than that fits, 125 µs or less.
func PacketSamples(format st2110.AudioFormat, packetTime time.Duration) int {
	inTime := func(d time.Duration) int {
		return int((d*time.Duration(max(format.SampleRate, 48000)) + time.Second/2) / time.Second)
	}
	most := usualPayload / format.FrameBytes()
	switch {
	case packetTime != 0:
		return inTime(min(packetTime, time.Second))
	case inTime(time.Millisecond) <= most:
		return inTime(time.Millisecond)
	}
	return min(inTime(125*time.Microsecond), most)
}

// NewAudio returns a sender of a camera's sound. For packetTime, see PacketSamples.
func NewAudio(stream *sdp.Stream, leg int, camera Camera, packetTime time.Duration) (*Audio, error) {
	format := stream.Audio
	if err := format.Check(); err != nil {
		return nil, err
	}
	samples := PacketSamples(format, packetTime)
	if samples < 1 || samples*format.FrameBytes() > MaxPacketSize {
		return nil, fmt.Errorf("a packet time of %s is %d samples, and a packet of %s holds 1 to %d: choose another",
			packetTime, samples, format, MaxPacketSize/format.FrameBytes())
	}
	rate := grainpool.Rate{Num: int64(format.SampleRate), Den: 1}
	return &Audio{Rate: rate, Samples: samples, wire: newWire(stream, leg), camera: camera, format: format}, nil
}

// Begin makes the next packet start with the sample of an index. The sequence numbers run on.
func (a *Audio) Begin(index uint64) { a.index = index }

// Index is that of the next packet's first sample.
func (a *Audio) Index() uint64 { return a.index }

// Due is the TAI time at which the next packet is complete, and can leave.
func (a *Audio) Due() int64 { return a.Rate.Time(a.index + uint64(a.Samples)) }

// Next writes the next frame into buffer, which must hold Overhead and the samples, and returns its length.
func (a *Audio) Next(buffer []byte) int {
	a.stamp(uint32(a.index))
	frame := buffer[:payloadStart]
	for range a.Samples {
		for channel := range a.format.Channels {
			frame = a.appendSample(frame, channel)
		}
		a.index++
	}
	a.finish(buffer[:len(frame)], false)
	return len(frame)
}

func (a *Audio) appendSample(frame []byte, channel int) []byte {
	sample := a.camera.sample(a.index, channel)
	if a.format.Encoding == st2110.AM824 {
		frame = append(frame, aes3Flags(a.index, channel, sample))
	}
	frame = append(frame, byte(sample>>16), byte(sample>>8))
	if a.format.Encoding != st2110.L16 {
		frame = append(frame, byte(sample))
	}
	return frame
}

// minimalStatus is AES3's channel status for professional PCM with nothing else stated, and its check byte.
var minimalStatus = [aes3Block / 8]byte{0: 0x01, 23: 0x32}

func aes3Flags(index uint64, channel int, sample int32) (flags byte) {
	bit := index % aes3Block
	if channel%2 == 0 {
		flags = frameStart
		if bit == 0 {
			flags |= blockStart
		}
	}
	status := minimalStatus[bit/8] >> (bit % 8) & 1
	return flags | status*channelStatus | (parity(uint32(sample)&0xffffff)^status)*parityFlag
}
