package cat

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/engine/ancillary"
	"github.com/ingestd/ingestd/st2110"
)

// dataLine is a grain of ancillary data.
type dataLine struct {
	Index uint64 `json:"index"`
	// Time is TAI, as seconds:nanoseconds.
	Time  string `json:"time"`
	Valid bool   `json:"valid"`
	// Field is 1 or 2 if the sender names it.
	Field   int         `json:"field,omitempty"`
	Packets []ancPacket `json:"packets"`
}

type ancPacket struct {
	DID    uint8  `json:"did"`
	SDID   uint8  `json:"sdid"`
	Name   string `json:"name,omitempty"`
	Line   int    `json:"line"`
	Offset int    `json:"offset"`
	// Data is the low 8 bits of the user data words, in hex. Words has all ten.
	Data       string   `json:"data"`
	Words      []uint16 `json:"words"`
	ChecksumOK bool     `json:"checksum_ok"`
}

// dataSource gives a line of JSON for each grain.
type dataSource struct{ *grainpool.Reader }

func openData(domain *grainpool.Domain, id uuid.UUID) (source, error) {
	reader, err := domain.OpenData(id)
	if err != nil {
		return nil, err
	}
	return dataSource{reader}, nil
}

func (d dataSource) shape() shape {
	return shape{unit: "grains", rate: d.Info().GrainRate, held: uint64(d.Info().Grains)}
}

func (d dataSource) end() uint64 { return endOf(d.Reader, 1) }

func (d dataSource) header(uint64) []byte { return nil }

func (d dataSource) read(index, _ uint64, wait time.Duration) ([]byte, uint64, error) {
	grain, err := d.Read(index, wait)
	if err != nil {
		return nil, 0, err
	}
	line := parseGrain(bytes.Clone(grain.Payload)) // lengths must not change while they are followed
	if err := d.Check(grain); err != nil {
		return nil, 0, err
	}
	if !line.Valid {
		return nil, 0, grainpool.ErrInvalid
	}
	return d.encode(index, line), 1, nil
}

// fill never repeats data, which could fire a splice twice.
func (d dataSource) fill(index, _ uint64) ([]byte, uint64) {
	return d.encode(index, dataLine{Packets: []ancPacket{}}), 1
}

func (d dataSource) encode(index uint64, line dataLine) []byte {
	tai := d.Info().GrainRate.Time(index)
	line.Index = index
	line.Time = fmt.Sprintf("%d:%d", tai/1e9, tai%1e9)
	text, _ := json.Marshal(line) // it has only numbers and strings
	return append(text, '\n')
}

// parseGrain reads RFC 8331 from its Length field on.
func parseGrain(grain []byte) dataLine {
	const headerSize = 6
	if len(grain) < headerSize {
		return dataLine{}
	}
	length := int(binary.BigEndian.Uint16(grain))
	if length > len(grain)-headerSize {
		return dataLine{}
	}
	line := dataLine{Valid: true, Packets: []ancPacket{}}
	switch st2110.Field(grain[3] >> 6) {
	case st2110.FirstField:
		line.Field = 1
	case st2110.SecondField:
		line.Field = 2
	}
	rest := grain[headerSize:][:length]
	for range grain[2] {
		var anc st2110.ANC
		anc, rest = st2110.CutANC(rest)
		if anc == nil {
			return dataLine{}
		}
		line.Packets = append(line.Packets, describeANC(anc))
	}
	return line
}

func describeANC(anc st2110.ANC) ancPacket {
	words := make([]uint16, anc.NumWords())
	data := make([]byte, len(words))
	for i := range words {
		words[i] = anc.Word(i)
		data[i] = byte(words[i])
	}
	return ancPacket{
		DID: anc.DID(), SDID: anc.SDID(), Name: ancillary.TypeName(anc.DID(), anc.SDID()), Line: anc.Line(), Offset: anc.Offset(),
		Data: hex.EncodeToString(data), Words: words, ChecksumOK: anc.ChecksumOK(),
	}
}
