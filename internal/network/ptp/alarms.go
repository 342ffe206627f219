package ptp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ingestd/ingestd/internal/status"
)

const (
	// offsetHold and splitHold are how long those faults must last. An election splits the networks for a moment.
	offsetHold = 5 * time.Second
	splitHold  = 10 * time.Second
	// taiLessUTC has held since 2017.
	taiLessUTC = 37 * time.Second
)

// Judge raises the host's alarms from the reports of all its ports. It is for one goroutine.
type Judge struct{ splitSince time.Time }

// Alarms has each alarm at most once, with a sentence for each port that it concerns.
func (j *Judge) Alarms(reports []Report, now time.Time) (alarms []status.Alarm) {
	raise := func(code string, sentences ...string) {
		sentences = slices.DeleteFunc(sentences, func(s string) bool { return s == "" })
		if len(sentences) > 0 {
			alarms = append(alarms, status.Alarm{Code: code, Message: strings.Join(sentences, " ")})
		}
	}
	each := func(say func(Report) string) (sentences []string) {
		for _, r := range reports {
			sentences = append(sentences, say(r))
		}
		return sentences
	}
	raise(status.AlarmPTPLost, each(Report.whyLost)...)
	raise(status.AlarmPTPOffset, cmp.Or(each(Report.whyOff)...)) // there is one clock to mend
	raise(status.AlarmPTPSplit, j.whySplit(reports, now))
	raise(status.AlarmPTPRelayDown, each(Report.whyNoRelay)...)
	return alarms
}

func (r Report) whyLost() string {
	if !r.isLost {
		return ""
	}
	if r.hearsAnnounce {
		return fmt.Sprintf("Port %s hears Announce in PTP domain %d, and no Sync with its time. Check that the switch passes UDP port 319.", r.Port, r.Domain)
	}
	text := fmt.Sprintf("Port %s hears no grandmaster in PTP domain %d.", r.Port, r.Domain)
	if r.lastGrandmaster != "" {
		text += fmt.Sprintf(" The last was %s.", r.lastGrandmaster)
	}
	if len(r.OtherDomains) == 0 {
		return text + fmt.Sprintf(" Check the grandmaster, and that the switch sends %s to this port.", Group)
	}
	others := strings.ReplaceAll(strings.Trim(fmt.Sprint(r.OtherDomains), "[]"), " ", ", ")
	return text + fmt.Sprintf(" It hears domain %s: if that is the plant's, set it as ptp.domain, and as ptp4l's domainNumber.", others)
}

func (r Report) whyOff() string {
	if r.offFor < offsetHold {
		return ""
	}
	offset := time.Duration(r.OffsetUS * 1e3)
	direction := "ahead of"
	if offset < 0 {
		direction = "behind"
	}
	return fmt.Sprintf("The host's TAI is %s %s PTP's time on port %s, and max_offset is %s. %s",
		offset.Abs().Round(time.Microsecond), direction, r.Port, r.maxOffset, r.offsetFix(offset))
}

func (r Report) offsetFix(offset time.Duration) string {
	const leap = "That is the 37 s between UTC and TAI, so "
	switch {
	case (offset + taiLessUTC).Abs() < time.Second:
		return leap + `the kernel's TAI offset is probably unset: have chronyd steer the clock, with "leapsectz right/UTC".`
	case (offset-taiLessUTC).Abs() < time.Second && r.Timescale == status.TimescaleArbitrary:
		return leap + `it was added to a grandmaster's arbitrary timescale: add "tai" to chronyd's refclock line, or set the grandmaster to PTP's timescale.`
	case (offset - taiLessUTC).Abs() < time.Second:
		return leap + "either the grandmaster sends UTC, or the host has added it twice: check the grandmaster's UTC offset, and that the host's date shows UTC."
	case r.Relay != nil && r.Relay.Sent == 0:
		return fmt.Sprintf("No delay request has come from %s: start ptp4l on it, in domain %d.", r.Relay.TAP, r.Domain)
	}
	return "Check that ptp4l follows this grandmaster, and that one daemon, and no other, steers the clock by it."
}

func (j *Judge) whySplit(reports []Report, now time.Time) string {
	var phrases []string
	grandmasters := map[string]bool{}
	for _, r := range reports {
		if r.State != status.PTPNone {
			grandmasters[r.Grandmaster] = true
			phrases = append(phrases, fmt.Sprintf("%s has %s", r.Port, r.Grandmaster))
		}
	}
	if len(grandmasters) < 2 {
		j.splitSince = time.Time{}
		return ""
	}
	if j.splitSince.IsZero() {
		j.splitSince = now
	}
	if now.Sub(j.splitSince) < splitHold {
		return ""
	}
	return fmt.Sprintf("The ports have different grandmasters: %s. Check the link that carries PTP between the networks.", strings.Join(phrases, ", and "))
}

func (r Report) whyNoRelay() string {
	if r.RelayTrouble == nil {
		return ""
	}
	return fmt.Sprintf("Port %s cannot relay PTP: %s.", r.Port, r.RelayTrouble)
}
