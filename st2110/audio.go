package st2110

import "fmt"

// Encoding is how a sample of sound is sent.
type Encoding string

// The encodings: two of ST 2110-30, and that of ST 2110-31.
const (
	L16 Encoding = "L16"
	L24 Encoding = "L24"
	// AM824 is a byte of AES3's flags, and then a sample of 24 bits.
	AM824 Encoding = "AM824"
)

// maxChannels is that of ST 2110-31's highest level.
const maxChannels = 80

// SampleBytes is the size of one channel's sample, or 0 for an unknown encoding.
func (e Encoding) SampleBytes() int {
	switch e {
	case L16:
		return 2
	case L24:
		return 3
	case AM824:
		return 4
	}
	return 0
}

// AudioFormat describes an audio stream. The packet time is no part of it, since each packet's length gives that.
type AudioFormat struct {
	Encoding   Encoding
	SampleRate int
	Channels   int
}

// Check says why a format cannot be received.
func (f AudioFormat) Check() error {
	switch {
	case f.Encoding.SampleBytes() == 0:
		return fmt.Errorf("the encoding %.60q is not one of L16, L24 and AM824", f.Encoding)
	case f.SampleRate != 44100 && f.SampleRate != 48000 && f.SampleRate != 96000:
		return fmt.Errorf("the sample rate %d is not one of 44100, 48000 and 96000", f.SampleRate)
	case f.Channels < 1 || f.Channels > maxChannels:
		return fmt.Errorf("%d channels is outside 1 to %d", f.Channels, maxChannels)
	}
	return nil
}

// FrameBytes is the size of one sample of every channel.
func (f AudioFormat) FrameBytes() int { return f.Channels * f.Encoding.SampleBytes() }

// String is the format as a=rtpmap has it: "L24/48000/8".
func (f AudioFormat) String() string {
	return fmt.Sprintf("%s/%d/%d", f.Encoding, f.SampleRate, f.Channels)
}

// AudioPacket is an RTP packet of ST 2110-30 or -31.
type AudioPacket struct {
	// Timestamp is that of the first sample, and counts at the sample rate.
	Timestamp   uint32
	SSRC        uint32
	Sequence    uint16
	PayloadType uint8
	// Samples are signed and big-endian, with the channels interleaved. They point into the packet.
	Samples []byte
}

// Parse reads a UDP payload. The fault NotVideo means RTCP, as it does for video.
func (p *AudioPacket) Parse(udp []byte) (fault Fault) {
	*p, fault = parseAudio(udp)
	return fault
}

// parseAudio returns a value, for the same reason as parsePacket.
func parseAudio(udp []byte) (AudioPacket, Fault) {
	header, body, fault := parseRTP(udp)
	if fault == OK && body == nil {
		fault = Malformed
	}
	return AudioPacket{Timestamp: header.timestamp, SSRC: header.ssrc, Sequence: header.sequence, PayloadType: header.payloadType, Samples: body}, fault
}
