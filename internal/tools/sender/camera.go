package sender

import "math"

// Camera numbers a source from 0 to 3. Two cameras differ in every packet of their pictures,
// in every sample of their sound and in every grain of their data.
type Camera uint8

// tone is one cycle at -20 dBFS, in 16 bits.
var tone = func() (cycle [192]int32) {
	for i := range cycle {
		cycle[i] = int32(math.Round(3277 * math.Sin(2*math.Pi*float64(i)/float64(len(cycle)))))
	}
	return cycle
}()

// sample is 24 bits of a tone for each channel, from 1 kHz up at 48 kHz. Below the tone are noise, so that a sample
// in the wrong place shows, the camera's number, and a 1, so that no sample is silence. All three survive in 16 bits.
func (c Camera) sample(index uint64, channel int) int32 {
	noise := (index*80 + uint64(channel)) * 0x9e3779b97f4a7c15
	noise = (noise ^ noise>>32) * 0xbf58476d1ce4e5b9
	level := tone[index%uint64(len(tone))*uint64(4+channel%16)%uint64(len(tone))]
	upper := level&^63 | int32(noise>>61)<<3 | int32(c&3)<<1 | 1
	return upper<<8 | int32(noise>>32&0xff)
}
