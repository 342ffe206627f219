package rtp

import "time"

// takeoverSilence is the least silence after which any sender is followed at once.
const takeoverSilence = int64(100 * time.Millisecond)

// Senders holds the SSRC on each leg. ST 2022-7 wants them equal, but RFC 7104 lets them differ.
type Senders struct {
	ssrc  [2]uint32
	known [2]bool
}

// Accepts reports whether a packet on a leg may be from these senders.
func (s *Senders) Accepts(leg int, ssrc uint32) bool {
	return !s.known[leg] || s.ssrc[leg] == ssrc || s.known[1-leg] && s.ssrc[1-leg] == ssrc
}

// Learn notes a leg's SSRC.
func (s *Senders) Learn(leg int, ssrc uint32) {
	s.ssrc[leg] = ssrc
	s.known[leg] = true
}

// Follower decides which sender a flow follows.
type Follower struct {
	Senders
	// Following is false while the flow has no sender, and takes the first that comes.
	Following bool
	// Epoch rises with each new sender.
	Epoch uint32
	// Begun counts the grains that the senders followed have begun.
	Begun uint64

	// challenger is the last grain that did not continue the stream.
	challenger struct {
		key   Key
		ssrc  uint32
		begun uint64 // Begun at the time
	}
}

// YieldsTo reports whether to follow the sender of a grain that does not continue the stream. It takes
// over when ours has been silent for a while, or at its second grain if ours has begun none in between.
func (f *Follower) YieldsTo(key Key, ssrc uint32, silence int64, t *Timeline) bool {
	last := f.challenger
	f.challenger.key = key
	f.challenger.ssrc = ssrc
	f.challenger.begun = f.Begun
	if !f.Following || Abs(silence) > max(takeoverSilence, 3*t.Period) {
		return true
	}
	return last.key.Valid && last.ssrc == ssrc && last.begun == f.Begun && t.soonAfter(last.key, key)
}

// Follow takes a leg's sender for ours.
func (f *Follower) Follow(leg int, ssrc uint32) {
	f.Forget()
	f.Following = true
	f.Learn(leg, ssrc)
}

// Forget leaves the flow without a sender.
func (f *Follower) Forget() { *f = Follower{Epoch: f.Epoch + 1, Begun: f.Begun} }
