package audio

// The flags before each sample of AM824, and the frames in a block of AES3's channel status.
const (
	blockStartFlag    = 0x20
	channelStatusFlag = 0x04
	blockFrames       = 192
)

// channelStatus reads bit 1 of AES3's channel status, which is set for data such as Dolby E.
// It watches one pair of channels at a time, and moves on once it has the bit.
type channelStatus struct {
	enabled bool
	pair    int
	// bitAt is the position of the frame that has the bit, once a block has started. searched counts the frames before that.
	bitAt, searched int64
	notPCM          uint64
}

func (s *channelStatus) scan(w *wire, position int64, samples []byte) {
	if !s.enabled {
		return
	}
	for at := 2 * s.pair * w.sampleBytes; at < len(samples); at += w.frameBytes {
		flags := samples[at]
		s.searched++
		if position == s.bitAt || s.searched > 2*blockFrames {
			s.settle(w, position == s.bitAt && flags&channelStatusFlag != 0)
			return
		}
		position++
		if flags&blockStartFlag != 0 {
			s.bitAt = position
		}
	}
}

func (s *channelStatus) settle(w *wire, isData bool) {
	s.notPCM &^= 1 << s.pair
	if isData {
		s.notPCM |= 1 << s.pair
	}
	s.pair = (s.pair + 1) % ((w.channels + 1) / 2)
	s.bitAt = 0
	s.searched = 0
}
