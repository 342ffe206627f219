package replicate

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

// landingRig is a ring of four grains of 64 slices, into which a test writes as a peer would.
type landingRig struct {
	*landing
	t      *testing.T
	reader *grainpool.Reader
}

func newLandingRig(t *testing.T) landingRig {
	o := smallOrigin(t, 4)
	reader, err := o.domain.Open(flowID)
	testkit.Must(t, err)
	t.Cleanup(func() { reader.Close() })
	return landingRig{newLanding(o.Writer, o.spec), t, reader}
}

func (r landingRig) header(index uint64, valid uint16) {
	h := r.blank
	h.index, h.valid = index, valid
	h.put(r.slots[index%4])
}

func (r landingRig) completion(index uint64, slices uint16, fromOurs bool) {
	r.t.Helper()
	testkit.Must(r.t, r.take(packData(int(index%4), slices), fromOurs))
}

func (r landingRig) want(index uint64, want error) {
	r.t.Helper()
	if _, err := r.reader.Read(index, 0); !errors.Is(err, want) {
		r.t.Errorf("grain %d gives %v, want %v", index, err, want)
	}
}

func TestALateCompletionDoesNotMakeTheNextGrainGood(t *testing.T) {
	r := newLandingRig(t)
	r.header(100, 64)
	r.header(104, 0)
	r.completion(100, 64, true)
	r.want(104, grainpool.ErrTooEarly)
}

func TestOnlyCompletionsCountFromMXLsSender(t *testing.T) {
	r := newLandingRig(t)
	r.header(100, 64) // the source was further on than the range that is sent
	r.completion(100, 32, false)
	r.want(100, grainpool.ErrTooEarly)
	r.completion(100, 64, false)
	r.want(100, nil)

	r.header(101, 64) // its payload never came
	r.header(102, 64)
	r.completion(102, 64, false)
	r.want(101, grainpool.ErrInvalid)
	r.want(102, nil)

	r.completion(104, 64, false) // rows without a header, over grain 100
	r.want(100, grainpool.ErrInvalid)

	r.header(103, 64) // cut off by the connection's end
	r.settle()
	r.want(102, nil)
	r.header(104, 64)
	r.completion(104, 64, true)
	r.want(103, grainpool.ErrInvalid)
}

func TestEveryIndexAndSizeIsChecked(t *testing.T) {
	r := newLandingRig(t)
	for says, spoil := range map[string]func(h *header, data *uint32){
		"slot 4 in a ring of 4": func(_ *header, data *uint32) { *data = packData(4, 64) },
		"counted 65 slices":     func(_ *header, data *uint32) { *data = packData(0, 65) },
		"counted 66 slices":     func(h *header, _ *uint32) { h.valid = 66 },
		"version 2":             func(h *header, _ *uint32) { h.version = 2 },
		"grains of 5 bytes":     func(h *header, _ *uint32) { h.grainSize = 5 },
		"in 65 slices":          func(h *header, _ *uint32) { h.total = 65 },
		"grain 101 in slot 0":   func(h *header, _ *uint32) { h.index = 101 },
		"grain 0 in slot 0":     func(h *header, _ *uint32) { h.index = 0 },
	} {
		for _, fromOurs := range []bool{false, true} {
			h, data := r.blank, packData(0, 64)
			h.index, h.valid = 100, 64
			spoil(&h, &data)
			h.put(r.slots[0])
			if err := r.take(data, fromOurs); err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("got %v, want %q", err, says)
			}
			r.wipe()
			if h := headerOf(r.slots[0]); r.reader.Head() != 0 || !h.invalid() || h.version != 1 || h.total != 64 || h.grainSize != 32768 {
				t.Errorf("after %q the head is %d and the header %+v", says, r.reader.Head(), h)
			}
		}
	}
}

const mxlDescription = `{"id": "7", "provider": "tcp", "addressFormat": 2, "fabricAddress": "AgAjKH8AAAEAAAAAAAAAAA==",
	"regions": [{"addr": "0", "len": "5537792", "rkey": "18446744073709551615"}, {"addr": "5537792", "len": "5537792", "rkey": "41"}]}`

func TestDescriptionsAreMXLs(t *testing.T) {
	d, err := parseDescription([]byte(mxlDescription))
	testkit.Must(t, err)
	if d.address().String() != "127.0.0.1:9000" || d.Regions[0].Key != 1<<64-1 || d.Regions[1].Addr != 5537792 {
		t.Errorf("got %+v", d)
	}
	if text, _ := json.Marshal(d); string(text) != strings.Join(strings.Fields(mxlDescription), "") {
		t.Errorf("it is written as %s", text)
	}
	for _, change := range [][2]string{{`"7"`, "7"}, {"AAAAAAAA==", ""}, {": 2,", ": 3,"}, {`"len": "5537792", "rkey": "41"`, `"len": "9000"`}, {`"addr": "0"`, `"addr": "18446744073709551615"`}} {
		if _, err := parseDescription([]byte(strings.Replace(mxlDescription, change[0], change[1], 1))); err == nil {
			t.Errorf("it is accepted with %s for %s", change[1], change[0])
		}
	}
}

func FuzzDescription(f *testing.F) {
	f.Add([]byte(mxlDescription))
	f.Add([]byte(mxlAudioDescription))
	f.Fuzz(func(t *testing.T, text []byte) {
		d, err := parseDescription(text)
		if err != nil {
			return
		}
		written, _ := json.Marshal(d)
		if again, err := parseDescription(written); err != nil || !reflect.DeepEqual(again, d) || again.address().String() != d.address().String() {
			t.Errorf("%s comes back as %+v, %v", written, again, err)
		}
	})
}

func FuzzFlowDefinition(f *testing.F) {
	for _, media := range []string{"video/v210", "video/v210a", "video/raw", "video/smpte291"} {
		f.Add([]byte(flowDefinition(1920, 1080, 50, media)))
	}
	f.Add([]byte(audioDefinition(2)))
	f.Fuzz(func(t *testing.T, text []byte) {
		spec, keySize, err := specOf(text)
		if err == nil && spec.Audio.Channels == 0 && (spec.Slices < 1 || spec.Slices > 4320 || spec.SliceSize <= keySize || spec.SliceSize > 7680*6) {
			t.Errorf("got %+v with a key of %d", spec, keySize)
		}
	})
}

func FuzzGreeting(f *testing.F) {
	f.Add(greeting(7, "a"))
	f.Add(refusal(greeting(7, "b"), 7, "a"))
	f.Fuzz(func(t *testing.T, message []byte) {
		if accepted := refusal(message, 7, "a") == nil; accepted != strings.HasPrefix(string(message), string(greeting(7, "a"))) {
			t.Errorf("%q: accepted is %t", message, accepted)
		}
		if explainRefusal(message, "a") == nil {
			t.Errorf("%q is no error", message)
		}
	})
}
