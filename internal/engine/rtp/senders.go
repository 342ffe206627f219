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

// ForgetLeg lets a leg have any SSRC.
func (s *Senders) ForgetLeg(leg int) { s.known[leg] = false }

// Follower decides which sender a flow follows.
type Follower struct {
	Senders
	// Following is false while the flow has no sender, and takes the first that comes.
	Following bool
	// Epoch rises with each new sender.
	Epoch uint32
	// Begun counts the grains that the senders followed have begun.
	Begun uint64
	// First is the first grain that was seen of the sender.
	First Key

	// challenger is the last grain that did not continue the stream.
	challenger struct {
		key, first Key
		isSecond   bool // or later
		ssrc       uint32
		begun      uint64 // Begun at the time
	}
}

// Challenge is a grain that does not continue the stream.
type Challenge struct {
	Key  Key
	SSRC uint32
	// Silence is how long the stream has brought nothing.
	Silence int64
	// AfterEnd is true if it comes right after the end of another that was refused.
	AfterEnd bool
}

// YieldsTo reports whether to follow the sender of a grain. It takes over when ours has been
// silent for a while, or at its second grain if ours has begun none in between.
func (f *Follower) YieldsTo(c Challenge, t *Timeline) bool {
	last := &f.challenger
	same := last.key.Valid && last.ssrc == c.SSRC && last.begun == f.Begun
	if !same || last.key != c.Key {
		last.isSecond = same && t.soonAfter(last.key, c.Key)
		if !last.isSecond {
			last.first = c.Key
		}
	}
	last.key = c.Key
	last.ssrc = c.SSRC
	last.begun = f.Begun
	if !f.Following || t.IsSilence(c.Silence) {
		return true
	}
	// A few stray packets can look like two grains, but they do not stop the stream.
	return last.isSecond && (c.AfterEnd || Abs(c.Silence) >= t.Period/2)
}

// IsSilence reports whether a sender that has brought nothing for so long has stopped.
func (t *Timeline) IsSilence(span int64) bool { return Abs(span) > max(takeoverSilence, 3*t.Period) }

// Follow takes the sender of a grain on a leg for ours.
func (f *Follower) Follow(leg int, ssrc uint32, key Key) {
	if f.challenger.key == key {
		key = f.challenger.first
	}
	f.Forget()
	f.Following = true
	f.First = key
	f.Learn(leg, ssrc)
}

// Forget leaves the flow without a sender.
func (f *Follower) Forget() { *f = Follower{Epoch: f.Epoch + 1, Begun: f.Begun} }
