package rx

// Burst is what one poll took from a device. No frame came later than By, or earlier than After.
// In a replay both are 0, and each frame has its Time.
type Burst struct {
	Frames    []Frame
	After, By int64
}

// Observer is shown each burst once its flows have had it. It runs on the
// polling thread, so it must neither block nor keep or change a frame.
type Observer = func(burst *Burst)
