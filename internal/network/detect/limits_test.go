package detect_test

import (
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// feed gives a detector laps of eight pictures, as one unbroken stream.
func feed(detector *detect.Detector, records []record, laps int) {
	for range laps {
		for _, r := range records {
			detector.Add(r.frame, r.at)
			add16(r.frame, sequenceAt, len(records))
			add32(r.frame, stampAt, 8*1800)
		}
	}
}

func TestMemoryDoesNotGrowWithLength(t *testing.T) {
	records := generate(t, sender.Recipe{Stream: video(t, "96x16p50", 1), PacketSize: 120})
	var detector detect.Detector
	feed(&detector, records, 50)
	before := liveBytes()
	feed(&detector, records, 2000)
	if grown := liveBytes() - before; grown > 32<<10 {
		t.Errorf("16,000 more pictures took %d bytes", grown)
	}
	if s := detector.Streams()[0]; s.Lost+s.Duplicates != 0 || s.Packets != uint64(2050*len(records)) {
		t.Errorf("%+v", s)
	}
}

func TestAFloodOfStreamsIsBoundedAndHidesNoRealOne(t *testing.T) {
	records := generate(t, sender.Recipe{Stream: video(t, "192x108p50", 1)})
	random := rand.New(rand.NewPCG(1, 2))
	before := liveBytes()
	var detector detect.Detector
	flood := func(count int) {
		for range count {
			frame := rtpFrame(0, 0, false, make([]byte, 20))
			binary.BigEndian.PutUint32(frame[groupAt-1:], random.Uint32()|1<<31)
			detector.Add(frame, 0)
		}
	}
	flood(20000)
	for _, r := range records {
		detector.Add(r.frame, r.at)
		flood(20)
	}
	if grown := liveBytes() - before; grown > 8<<20 {
		t.Errorf("the streams took %d bytes", grown)
	}
	streams := detector.Streams()
	at := slices.IndexFunc(streams, func(s detect.Stream) bool { return s.Media == detect.Video })
	if at < 0 || int(streams[at].Packets) != len(records) || len(streams) > detect.MaxStreams || detector.Forgotten == 0 {
		t.Errorf("the video is number %d of %d streams", at, len(streams))
	}
}

// FuzzDetector takes frames, each after a byte with its length and one with the time since the last.
func FuzzDetector(f *testing.F) {
	for _, records := range [][]record{
		generate(f, sender.Recipe{Stream: video(f, "16x4i50", 2), PacketSize: 30, Pictures: 4}),
		generate(f, sender.Recipe{Stream: audio(st2110.AM824, 48000, 2, 1), Pictures: 1})[:8],
		generate(f, sender.Recipe{Stream: data(f, "1080i50", 1), Pictures: 4}),
		jpegXS(true, 1)[17:23],
	} {
		var input []byte
		for _, r := range snapped(records, 160) {
			input = append(append(input, byte(len(r.frame)), 100), r.frame...)
		}
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		var detector detect.Detector
		for at := int64(0); len(input) > 2; {
			end := min(2+int(input[0]), len(input))
			at += int64(int8(input[1])) * 10_000
			detector.Add(input[2:end:end], at)
			input = input[end:]
		}
		legs := map[int]int{}
		counted := detector.NotUDP
		for _, s := range detector.Streams() {
			counted += s.Packets
			legs[s.Pair]++
			_, rasterErr := s.Format.Raster()
			wrong := s.Media == detect.Video && rasterErr != nil || s.Media == detect.Audio && s.Audio.Check() != nil || s.Words() == ""
			if s.Refusal == "" && wrong || s.Lost > 1<<48 {
				t.Errorf("%+v", s)
			}
		}
		for pair, count := range legs {
			if pair != 0 && count != 2 {
				t.Errorf("pair %d has %d legs", pair, count)
			}
		}
		if counted > detector.Frames {
			t.Errorf("%d of %d frames", counted, detector.Frames)
		}
	})
}

func BenchmarkAdd(b *testing.B) {
	records := generate(b, sender.Recipe{Stream: video(b, "1920x64p50", 1), PacketSize: 1200})
	var detector detect.Detector
	for b.Loop() {
		feed(&detector, records, 1)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(detector.Frames), "ns/packet")
}
