package video

// Audience is the legs that receive one destination: one, or several that share it.
type Audience struct {
	leg     *Leg
	sharers *[]*Leg
}

// NewAudience takes legs in the order in which the general path serves them.
func NewAudience(legs []*Leg) Audience {
	if len(legs) == 1 {
		return Audience{leg: legs[0]}
	}
	return Audience{sharers: &legs}
}
