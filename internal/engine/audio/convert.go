package audio

import "github.com/ingestd/ingestd/st2110"

// leadBytes is how much a kernel may read before the first sample. It loads the four bytes that end with each.
const leadBytes = 2

// fullScale is the value of a sample's top bit, once that is the top bit of a word.
const fullScale = 1 << 31

// wire is how a connection's samples lie in its packets.
type wire struct {
	channels, sampleBytes, frameBytes int
	// unusedBits are those of a word that the sample does not fill.
	unusedBits int
	vector     bool
}

func newWire(format st2110.AudioFormat, vector bool) wire {
	w := wire{
		channels:    format.Channels,
		sampleBytes: format.Encoding.SampleBytes(),
		frameBytes:  format.FrameBytes(),
		unusedBits:  8,
		vector:      vector && hasVectorKernel,
	}
	if format.Encoding == st2110.L16 {
		w.unusedBits = 16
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
	if w.vector {
		convertVector(&out[0], stride, &samples[0], frames, w.channels, w.sampleBytes, w.unusedBits)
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
