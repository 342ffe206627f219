package sdp

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ingestd/ingestd/internal/textfile"
)

var senderTypes = []string{"2110TPN", "2110TPNL", "2110TPW"}

// Shape is what a video sender declares of its packets' timing (ST 2110-21). What it leaves out is zero.
type Shape struct {
	// Type is TP: "2110TPN", "2110TPNL" or "2110TPW".
	Type string
	// ReadOffset is TROFF, if HasReadOffset.
	ReadOffset    time.Duration
	HasReadOffset bool
	// Cmax is CMAX.
	Cmax int
	// MaxUDP is MAXUDP, in bytes.
	MaxUDP int
}

// shape ignores a value that it cannot use, since reception does not depend on any.
func (p parameters) shape() (shape Shape, doubts []string) {
	ignore := func(key, want string) {
		doubts = append(doubts, fmt.Sprintf("%s %s is not %s, so it is ignored", strings.ToUpper(key), textfile.Excerpt(p[key]), want))
	}
	whole := func(key string, least, most int) int {
		n, err := strconv.Atoi(p[key])
		if err == nil && n >= least && n <= most {
			return n
		}
		if p[key] != "" {
			ignore(key, fmt.Sprintf("a whole number from %d to %d", least, most))
		}
		return 0
	}
	if senderType := strings.ToUpper(p["tp"]); slices.Contains(senderTypes, senderType) {
		shape.Type = senderType
	} else if senderType != "" {
		ignore("tp", "one of "+strings.Join(senderTypes, ", "))
	}
	if microseconds, err := strconv.ParseFloat(p["troff"], 64); err == nil && microseconds >= 0 && microseconds <= 1e6 {
		shape.ReadOffset = time.Duration(math.Round(microseconds * 1e3))
		shape.HasReadOffset = true
	} else if p["troff"] != "" {
		ignore("troff", "a number of microseconds up to 1000000")
	}
	shape.Cmax = whole("cmax", 1, math.MaxUint16)
	shape.MaxUDP = whole("maxudp", 64, math.MaxUint16)
	return shape, doubts
}

// takeShape keeps the first leg's.
func (r *reading) takeShape(s *section, offer payload) {
	params, _, _ := s.parameters(offer.number) // the format was read from them
	shape, doubts := params.shape()
	for _, doubt := range doubts {
		r.warn(doubt)
	}
	if len(r.Legs) == 0 {
		r.Shape = shape
	} else if shape != r.Shape {
		r.warn("the legs differ in TP, TROFF, CMAX or MAXUDP, and both are judged by the first leg's")
	}
}
