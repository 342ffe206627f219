package sdp

import (
	"cmp"
	"fmt"

	"github.com/ingestd/ingestd/st2110"
)

// takeData notes the rate that a section of ancillary data states. Older senders state none.
func (r *reading) takeData(s *section, offer payload) error {
	params, at, err := s.parameters(offer.number)
	if err != nil || params["exactframerate"] == "" {
		return err
	}
	rate, err := s.rate(params, at, r.options)
	if err != nil {
		return err
	}
	if stated := r.Format.Rate; stated != (st2110.Rate{}) && stated != rate {
		return at.errorf("this leg's exactframerate (%s) differs from the first leg's (%s), and the legs of an a=group:DUP must be the same", rate, stated)
	}
	r.Format.Rate = rate
	r.Format.Scan = params.scan() // ST 2110-40 has no such keys, but probe writes them
	return nil
}

// timeData gives ancillary data the rate and scan of the video beside it, since no standard key of its own says interlace.
func (r *reading) timeData(sections []*section, number int) {
	if videos := streams(sections, Video); len(videos) > 0 {
		video := videos[0][0]
		if number > 1 && number <= len(videos) {
			video = videos[number-1][0]
		}
		offer, other := video.payload(Video)
		if format, _, err := video.format(offer.number, r.options); other == "" && err == nil {
			r.Format = st2110.Format{Rate: format.Rate, Scan: format.Scan}
			return
		}
		r.warn(fmt.Sprintf("the video at line %d cannot be read, so it does not give the data its rate and scan", video.media.number))
	}
	r.Format.Rate = cmp.Or(r.Format.Rate, r.options.Rate)
	if r.options.Rate != (st2110.Rate{}) && r.options.Rate != r.Format.Rate {
		r.warn(unusedRate(r.options.Rate, r.Format.Rate))
	}
}
