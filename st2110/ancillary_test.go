package st2110_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110"
)

func ancillary(field uint8, packets ...[]byte) []byte {
	return slices.Concat(testkit.RTPHeader(100, true, 0x0304, 90000, 7), []byte{1, 2}, testkit.DataPayload(field, packets...))
}

func TestANCPacketsOfEveryLength(t *testing.T) {
	for length := range 256 {
		words := make([]uint8, length)
		for i := range words {
			words[i] = uint8(37*i + length)
		}
		afd := testkit.ANC(11, 0xffe, 0x41, 0x05, 8)
		var p st2110.AncillaryPacket
		fault := p.Parse(ancillary(3, testkit.ANC(571, 1360, 0x61, 0x01, words...), afd))
		if fault != st2110.OK || p.Sequence != 0x01020304 || p.Timestamp != 90000 || p.SSRC != 7 || p.PayloadType != 100 ||
			!p.Marker || p.Field != st2110.SecondField || p.Count != 2 {
			t.Fatalf("%d words: fault %d, %+v", length, fault, p)
		}
		anc, rest := st2110.CutANC(p.Data)
		if anc.Line() != 571 || anc.Offset() != 1360 || anc.DID() != 0x61 || anc.SDID() != 1 || anc.NumWords() != length || !bytes.Equal(rest, afd) {
			t.Fatalf("%d words: % x is misread", length, anc)
		}
		for i, word := range words {
			if uint8(anc.Word(i)) != word {
				t.Fatalf("word %d of %d is %#x, not %#x", i, length, anc.Word(i), word)
			}
		}
		if !anc.ChecksumOK() {
			t.Fatalf("%d words: a good checksum is refused", length)
		}
		anc[5] ^= 1
		if anc.ChecksumOK() {
			t.Fatalf("%d words: a bad checksum passes", length)
		}
	}
}

func TestAncillaryFaults(t *testing.T) {
	const length, count, field = 15, 16, 17 // places in the packet
	good := ancillary(0, testkit.ANC(9, 0, 0x60, 0x60, 1, 2, 3))
	with := func(place int, value byte) []byte {
		changed := slices.Clone(good)
		changed[place] = value
		return changed
	}
	padded := append(with(0, 0xa0), 0, 0, 0, 4)
	for name, c := range map[string]struct {
		udp  []byte
		want st2110.Fault
	}{
		"a keep-alive":                {ancillary(2), st2110.OK},
		"RTP padding":                 {padded, st2110.OK},
		"bytes after Length":          {append(slices.Clone(good), 9, 9), st2110.OK},
		"reserved bits":               {with(field, 0x3f), st2110.OK},
		"a bad checksum":              {with(29, good[29]^1), st2110.OK},
		"RTCP":                        {with(1, 200), st2110.NotVideo},
		"no payload header":           {good[:19], st2110.Malformed},
		"F is 1":                      {with(field, 0x40), st2110.Malformed},
		"Length past the end":         {good[:len(good)-1], st2110.Malformed},
		"Length within an ANC packet": {with(length, 12), st2110.Malformed},
		"too high a count":            {with(count, 2), st2110.Malformed},
		"too low a count":             {with(count, 0), st2110.Malformed},
		"the last bit of padding":     {with(len(good)-1, 1), st2110.Malformed},
		"the first bit of padding":    {with(len(good)-4, good[len(good)-4]|2), st2110.Malformed},
	} {
		var p st2110.AncillaryPacket
		if got := p.Parse(c.udp); got != c.want || got != st2110.OK && p.Data != nil {
			t.Errorf("%s: fault %d, want %d; %+v", name, got, c.want, p)
		}
	}
}

func FuzzAncillaryPacket(f *testing.F) {
	f.Add(ancillary(0))
	f.Add(ancillary(2, testkit.ANC(9, 0, 0x60, 0x60, 1, 2, 3), testkit.ANC(10, 0, 0x61, 1)))
	f.Fuzz(func(t *testing.T, udp []byte) {
		var p st2110.AncillaryPacket
		if p.Parse(udp) != st2110.OK {
			return
		}
		count, length := 0, 0
		for anc, rest := st2110.CutANC(p.Data); anc != nil; anc, rest = st2110.CutANC(rest) {
			anc.ChecksumOK() // it reads every word
			count++
			length += len(anc)
		}
		if count != p.Count || length != len(p.Data) || length%4 != 0 || p.Field == 1 {
			t.Fatalf("%d ANC packets of %d bytes in %+v", count, length, p)
		}
	})
}
