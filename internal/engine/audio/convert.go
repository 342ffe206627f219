package audio

import "github.com/ingestd/ingestd/st2110"

const (
	// blockSize is the frames, and the most channels, that the vector kernel takes at once.
	blockSize = 4
	// leadBytes is how much it may read before the first sample. It loads the 16 bytes that end with a block's last channel.
	leadBytes = 12
)

// fullScale is the value of a sample's top bit, once that is the top bit of a word.
const fullScale = 1 << 31

// wire is how a connection's samples lie in its packets.
type wire struct {
	channels, sampleBytes, frameBytes int
	// unusedBits are those of a word that the sample does not fill.
	unusedBits int
	vector     bool
	// shuffle turns such 16 bytes into a word for each of blockChannels.
	blockChannels int
	shuffle       [16]byte
}

func newWire(format st2110.AudioFormat, vector bool) wire {
	w := wire{
		channels:    format.Channels,
		sampleBytes: format.Encoding.SampleBytes(),
		frameBytes:  format.FrameBytes(),
		unusedBits:  8,
		vector:      vector && hasVectorKernel && format.Channels > 1,
	}
	if format.Encoding == st2110.L16 {
		w.unusedBits = 16
	}
	w.blockChannels = min(w.channels, blockSize)
	for i := range w.shuffle {
		const zero = 0x80
		channel, fromLast := i/4, i%4-w.unusedBits/8
		w.shuffle[i] = zero
		if channel < w.blockChannels && fromLast >= 0 {
			w.shuffle[i] = byte(15 - (w.blockChannels-1-channel)*w.sampleBytes - fromLast)
		}
	}
	return w
}

// convert writes interleaved samples as floats, to channels that lie stride apart from the start of out.
// The leadBytes before samples must be readable, as a packet's header is.
func (w *wire) convert(out []float32, stride int, samples []byte) {
	frames := len(samples) / w.frameBytes
	if frames == 0 {
		return
	}
	_ = out[(w.channels-1)*stride+frames-1] // the kernel checks nothing
	if w.vector && frames >= blockSize {
		convertVector(w, &out[0], stride, &samples[0], frames)
		return
	}
	w.convertPlain(out, stride, samples)
}

func (w *wire) convertPlain(out []float32, stride int, samples []byte) {
	for frame := 0; len(samples) >= w.frameBytes; frame++ {
		for channel := range w.channels {
			var word uint32
			for _, b := range samples[:w.sampleBytes] {
				word = word<<8 | uint32(b)
			}
			out[channel*stride+frame] = float32(int32(word<<w.unusedBits)) / fullScale
			samples = samples[w.sampleBytes:]
		}
	}
}
