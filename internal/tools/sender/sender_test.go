package sender_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"reflect"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const payloadStart = 54

// payloads returns the audio of so many packets, from an index that begins an AES3 block.
func payloads(t *testing.T, format st2110.AudioFormat, packets int) (all []byte) {
	audio, err := sender.NewAudio(sender.DescribeAudio(format, 0, 1), 0, 2, 0)
	testkit.Must(t, err)
	buffer := make([]byte, 1500)
	for range packets {
		all = append(all, buffer[payloadStart:audio.Next(buffer)]...)
	}
	return all
}

func TestFFmpegHearsTheSamplesThatAreExpected(t *testing.T) {
	testkit.Need(t, "ffmpeg")
	for encoding, name := range map[st2110.Encoding]string{st2110.L16: "s16be", st2110.L24: "s24be"} {
		sent := payloads(t, st2110.AudioFormat{Encoding: encoding, SampleRate: 48000, Channels: 2}, 10)
		heard := testkit.Run(t, "ffmpeg", "-f", name, "-ar", "48000", "-ac", "2", "-i", testkit.Write(t, t.TempDir(), "sent", string(sent)), "-f", "f32le", "-")
		var want []float32
		for i := range 2 * 480 {
			want = append(want, sender.Camera(2).Sample(encoding, uint64(i/2), i%2))
		}
		if expected, _ := binary.Append(nil, binary.LittleEndian, want); heard != string(expected) {
			t.Errorf("FFmpeg decodes %s otherwise", encoding)
		}
	}
}

func TestAM824HasEvenParityAndMarksItsFramesAndBlocks(t *testing.T) {
	sent := payloads(t, st2110.AudioFormat{Encoding: st2110.AM824, SampleRate: 48000, Channels: 2}, 8)
	for i := range len(sent) / 4 {
		subframe := binary.BigEndian.Uint32(sent[4*i:])
		if bits.OnesCount32(subframe<<4)%2 != 0 || (subframe>>28&1 == 1) != (i%2 == 0) || (subframe>>29 == 1) != (i%(2*192) == 0) {
			t.Fatalf("subframe %d is %08x", i, subframe)
		}
	}
}

// Wireshark's ST 2110-40 dissector reads this as a second field with the time code 08:00:00:01 and an AFD, with right checksums.
func TestAGrainOfData(t *testing.T) {
	format, err := sender.ParseFormat("1080i50")
	testkit.Must(t, err)
	want, err := hex.DecodeString("003402c00000" +
		"7fffff0098260441104e2008020050200802006c2009818080200802e8000000" +
		"7fffff0090605422448020080200802008019200")
	testkit.Must(t, err)
	grain := sender.NewData(sender.DescribeData(format, 0, 1), 0, 0).Grain(90_000_000_003)
	if !bytes.Equal(bytes.TrimRight(grain, "\x00"), bytes.TrimRight(want, "\x00")) {
		t.Errorf("%x", grain[:len(want)])
	}
}

func TestCamerasCanBeToldApart(t *testing.T) {
	for index := range uint64(10_000) {
		first, second := sender.Camera(0).Sample(st2110.L16, index, 0), sender.Camera(1).Sample(st2110.L16, index, 0)
		if first == second || first == 0 {
			t.Fatalf("sample %d is %v and %v", index, first, second)
		}
	}
	if bytes.Equal(sender.Camera(0).Pattern(2).Row(0, 0), sender.Camera(1).Pattern(2).Row(0, 0)) {
		t.Error("one pixel group is the same for two cameras")
	}
}

func TestAnSDPOfSeveralStreamsReadsBack(t *testing.T) {
	format, err := sender.ParseFormat("1080i59.94")
	testkit.Must(t, err)
	audio := sender.DescribeAudio(st2110.AudioFormat{Encoding: st2110.L24, SampleRate: 48000, Channels: 8}, 1, 2)
	audio.ChannelOrder = "SMPTE2110.(51,ST)"
	streams := []*sdp.Stream{sender.Describe(format, 0, 2), audio, sender.DescribeData(format, 2, 1)}
	for _, want := range streams {
		got, err := sdp.Select(sender.SDP(streams...), sdp.Choice{Media: want.Media}, sdp.Options{})
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
	}
}
