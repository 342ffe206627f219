package demo

import (
	"math"

	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110"
)

const (
	// A pixel group is two pixels of 4:2:2 at 10 bits.
	groupBytes = 5
	// udpPayload and rtpPayload are where those start in a sender's frames.
	udpPayload = 42
	rtpPayload = udpPayload + 12
)

// digits are 3 cells wide and 5 high. Each octal digit is a row.
var digits = [10]uint16{0o75557, 0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71111, 0o75757, 0o75717}

// card is a picture that tells one camera from another: its number on a colour of its own, over scrolling bars.
type card struct {
	rows [][]byte
	bars *sender.Pattern
}

func newCard(width, height, number int) *card {
	c := &card{bars: sender.NewPattern(width)}
	hue := 2.4 * float64(number) // the golden angle keeps neighbours apart
	cell := height / 10
	for y := range height * 4 / 5 {
		var row []byte
		for x := 0; x < width; x += 2 {
			luma := uint64(420 - 260*y/height)
			blue := uint64(512 + 120*math.Cos(hue))
			red := uint64(512 + 120*math.Sin(hue))
			if isInDigit(number%10, x-(width-3*cell)/2, y-cell*3/2, cell) {
				luma, blue, red = 900, 512, 512
			}
			bits := blue<<30 | luma<<20 | red<<10 | luma
			row = append(row, byte(bits>>32), byte(bits>>24), byte(bits>>16), byte(bits>>8), byte(bits))
		}
		c.rows = append(c.rows, row)
	}
	return c
}

func isInDigit(digit, x, y, cell int) bool {
	if x < 0 || y < 0 || x >= 3*cell || y >= 5*cell {
		return false
	}
	return digits[digit]>>(14-y/cell*3-x/cell)&1 == 1
}

// paint puts the card over the bars in a frame of progressive video.
func (c *card) paint(frame []byte) {
	var packet st2110.Packet
	packet.Parse(frame[udpPayload:])
	pixels := packet.Data
	for i := range packet.NumRows() {
		run := packet.Row(i)
		if run.Row < len(c.rows) {
			copy(pixels[:run.Length], c.rows[run.Row][run.Offset/2*groupBytes:])
		}
		pixels = pixels[run.Length:]
	}
}

// fade turns each channel of a frame of L24 up and down, so that its meter moves.
func fade(frame []byte, channels int, seconds float64) {
	const sampleBytes = 3
	samples := frame[rtpPayload:]
	for channel := range channels {
		decibels := -6 + 9*math.Sin(seconds*1.3+float64(channel)) + 5*math.Sin(seconds*4.1+2*float64(channel))
		gain := math.Pow(10, decibels/20)
		for at := channel * sampleBytes; at < len(samples); at += channels * sampleBytes {
			sample := int32(int8(samples[at]))<<16 | int32(samples[at+1])<<8 | int32(samples[at+2])
			sample = int32(float64(sample) * gain) // the tone leaves 20 dB of room
			copy(samples[at:], []byte{byte(sample >> 16), byte(sample >> 8), byte(sample)})
		}
	}
}
