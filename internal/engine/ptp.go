package engine

import (
	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/engine/unmanaged"
	"github.com/ingestd/ingestd/st2110"
)

// PTPTap gets each sound frame for PTP's UDP ports that no flow wants. It
// runs on the polling thread, so it must neither block nor keep the frame.
type PTPTap = func(frame []byte, came rx.Gap)

// TakePTP has an input give PTP to a tap, and not drop it. Call it before the core runs.
func (in *Input) TakePTP(permit *unmanaged.Permit, tap PTPTap) {
	in.ptp = unmanaged.Install(permit, tap)
	in.takesPTP = true
}

func (in *Input) isPTP(d *st2110.Datagram) bool {
	const eventPort, generalPort = 319, 320
	return in.takesPTP && (d.Port == eventPort || d.Port == generalPort)
}

func (c *Core) takePTP(in *Input, frame *rx.Frame, now int64) {
	c.ptpFrames++
	unmanaged.CallWith(in.ptp, frame.Bytes(), rx.Gap{From: c.caughtUpTo, To: now})
}
