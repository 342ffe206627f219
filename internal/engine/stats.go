package engine

import "github.com/ingestd/ingestd/internal/engine/rtp"

// InputStats counts what one receive queue delivered.
type InputStats struct {
	Received uint64
	// Unforeseen counts the frames that took the general path.
	Unforeseen uint64
	HandedOn   uint64 // to another core, which receives them again
	Dropped    [rtp.NumReasons]rtp.Sighting
}

// CoreStats describes how a polling loop spends its time.
type CoreStats struct {
	Polls uint64
	// Busy is the time spent on polls that returned frames.
	Busy int64
	// LongestGap is the longest time between polls, naps of an idle loop aside.
	LongestGap int64
	// ManagedRequests counts the times that Do made the loop go back to Go's runtime.
	ManagedRequests uint64
	// Modelled counts the frames of video that had only to be compared with an earlier one.
	Modelled uint64
	// Now is the engine's clock at the last poll.
	Now int64
}
