package sdp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/st2110"
)

// reading is a stream while its sections are read.
type reading struct {
	Stream
	options Options
	taken   []*section
	// whyMissing is the sign that MissingLeg is switched off.
	whyMissing string
	// namesOthers puts the sections of other media in Skipped.
	namesOthers bool
	// receivable ends the error for an SDP with nothing to take.
	receivable string
}

func (r *reading) read(sections []*section, choice Choice) (*Stream, error) {
	r.Media = choice.Media
	members, err := choice.members(sections)
	if err != nil {
		return nil, err
	}
	for _, s := range sections {
		ruledOut := choice.Section != 0 || !r.namesOthers && !s.means(r.Media)
		if len(members) == 0 || !ruledOut && !slices.Contains(members, s) {
			r.skip(s)
		}
	}
	if len(members) == 0 {
		return nil, r.nothingToTake(sections)
	}
	if err := r.takeAll(members); err != nil {
		return nil, err
	}
	if len(r.Legs) > maxLegs {
		return nil, fmt.Errorf("it describes %d copies of the stream, and the limit is 2; %s", len(r.Legs), pairForm)
	}
	if r.Media == Data {
		r.timeData(sections, choice.Section)
	}
	r.warnOfLegs(sections)
	r.warnOfContent()
	return &r.Stream, nil
}

func (r *reading) warn(text string) {
	if !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}

func (r *reading) skip(s *section) {
	_, what := s.payload(r.Media)
	name := mediaWords[r.Media].name
	switch zeroed := s.whyZeroed(); {
	case what != "":
	case zeroed != "":
		what = fmt.Sprintf("%s that is switched off (%s)", name, zeroed)
	case r.Media == Video:
		what = fmt.Sprintf("more raw video at line %d, which nothing pairs with the first; %s", s.media.number, pairForm)
	default:
		what = fmt.Sprintf("more %s at line %d, which the option section can choose", name, s.media.number)
	}
	if !slices.Contains(r.Skipped, what) {
		r.Skipped = append(r.Skipped, what)
	}
}

func (r *reading) nothingToTake(sections []*section) error {
	skipped := strings.Join(r.Skipped, " and ")
	if slices.ContainsFunc(sections, func(s *section) bool { return s.carries(r.Media) }) {
		return fmt.Errorf("it describes only %s: enable the sender, and use its new SDP", skipped)
	}
	return fmt.Errorf("it describes %s, and only %s", skipped, r.receivable)
}

func (r *reading) takeAll(members []*section) error {
	// A sender that is at rest marks every leg inactive, and will start on the same addresses.
	someActive := slices.ContainsFunc(members, func(s *section) bool { return s.whyZeroed() == "" && s.whyInactive() == "" })
	for _, s := range members {
		why := s.whyZeroed()
		if why == "" && someActive {
			why = s.whyInactive()
		}
		if why != "" {
			r.miss(why)
		} else if err := r.take(s); err != nil {
			return err
		}
	}
	if !someActive {
		r.warn(r.taken[0].whyInactive() + " says that the sender is not sending; the flow waits for it")
	}
	return nil
}

// miss notes that the leg which would come next is switched off.
func (r *reading) miss(why string) {
	if r.MissingLeg == 0 {
		r.MissingLeg = len(r.Legs) + 1
		r.whyMissing = why
	}
}

func (r *reading) take(s *section) error {
	offer, _ := s.payload(r.Media)
	number, err := strconv.ParseUint(offer.number, 10, 7)
	if err != nil {
		return s.media.errorf("payload type %s is not a number from 0 to 127", textfile.Excerpt(offer.number))
	}
	if protocol := strings.Fields(s.media.value)[2]; !strings.HasPrefix(strings.ToUpper(protocol), "RTP/AVP") {
		return s.media.errorf("the transport is %s, and only plain RTP/AVP can be received", textfile.Excerpt(protocol))
	}
	switch r.Media {
	case Video:
		err = r.takeVideo(s, offer)
	case Audio:
		err = r.takeAudio(s, offer)
	case Data:
		err = r.takeData(s, offer)
	}
	if err != nil {
		return err
	}
	r.taken = append(r.taken, s)
	r.takeClocks(s)
	return r.takeLegs(s, uint8(number))
}

func (r *reading) takeVideo(s *section, offer payload) error {
	format, warnings, err := s.format(offer.number, r.options)
	if err != nil {
		return err
	}
	if len(r.Legs) > 0 && format != r.Format {
		return s.media.errorf("this leg's a=fmtp (%s) differs from the first leg's (%s), and the legs of an a=group:DUP must be the same", inFull(format), inFull(r.Format))
	}
	r.Format = format
	r.takeShape(s, offer)
	for _, warning := range warnings {
		r.warn(warning)
	}
	return nil
}

func inFull(f st2110.Format) string {
	return strings.Join([]string{f.String(), f.Colorimetry, f.Transfer, f.Range}, " ")
}
