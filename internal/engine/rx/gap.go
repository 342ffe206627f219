package rx

// Gap is the time in which a frame came, by the host's TAI:
// from the last poll that found nothing more waiting, to the poll that took it.
type Gap struct{ From, To int64 }

// Length is in nanoseconds. It is negative if the clock has stepped back.
func (g Gap) Length() int64 { return g.To - g.From }

// Middle is the best guess at when the frame came.
func (g Gap) Middle() int64 { return g.From + g.Length()/2 }
