package capture

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Unrecorded counts the frames so far that the file says its recorder dropped.
func (r *Reader) Unrecorded() uint64 { return r.unrecorded }

// WhyPollTimes is the reason to give no verdict on the senders in a file that HasPollTimes.
const WhyPollTimes = "ingestd recorded this capture, so its times are those of polls. Capture with a NIC that stamps packets."

// HasPollTimes reports whether ingestd recorded the file. Its times are then those of polls, and not of each frame.
func (r *Reader) HasPollTimes() bool {
	return r.ng != nil && strings.HasPrefix(r.ng.SectionInfo().Application, "ingestd ")
}

// Unusable describes the packets that Next has passed over, or is empty.
func (r *Reader) Unusable() string {
	if r.skipped == 0 {
		return ""
	}
	var names []string
	for _, link := range r.skippedLinks {
		name := strconv.Itoa(int(link))
		if known := link.String(); !strings.HasPrefix(known, "Unknown") {
			name += " (" + known + ")"
		}
		names = append(names, name)
	}
	return fmt.Sprintf("%d packets of link type %s, which is not Ethernet", r.skipped, strings.Join(names, " or "))
}

// WhyEmpty explains the error that Next gave in place of a first frame.
func (r *Reader) WhyEmpty(err error) error {
	switch {
	case errors.Is(err, io.EOF) && r.Unusable() != "":
		return fmt.Errorf("the capture %s holds only %s; capture on the wired interface", r.name, r.Unusable())
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the capture %s is empty: it holds no packets; capture again", r.name)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the capture %s is cut short inside its first packet; capture again", r.name)
	}
	return fmt.Errorf("cannot read the capture %s: %w", r.name, err)
}

// Warnings say what was wrong with the file, given Next's last error. outcome is what became of the part that was read.
func (r *Reader) Warnings(err error, outcome string) (warnings []string) {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		warnings = append(warnings, fmt.Sprintf("the capture is cut short (truncated) after %d packets; %s", r.frames, outcome))
	case err != nil && !errors.Is(err, io.EOF):
		warnings = append(warnings, fmt.Sprintf("the capture cannot be read past packet %d: %v; %s", r.frames, err, outcome))
	}
	if unusable := r.Unusable(); unusable != "" {
		warnings = append(warnings, "skipped "+unusable)
	}
	return warnings
}
