package connection

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/ingestd/ingestd/internal/daemon/switchboard"
)

// FuzzPatch holds that what a PATCH stages can be switched to, and can be read and sent back without a change.
func FuzzPatch(f *testing.F) {
	for _, seed := range []string{
		"\ufeff{}",
		`{"sender_id": "3b8be755-08ff-452b-b217-c9151eb21193", "master_enable": true, "activation": {"mode": "activate_immediate", "requested_time": null}}`,
		`{"activation": {"mode": "activate_scheduled_relative", "requested_time": "4294967295:999999999"}}`,
		`{"transport_file": {"data": "v=0\r\n", "type": "application/sdp; charset=utf-8"}}`,
		`{"transport_params": [{"multicast_ip": "233.252.0.1", "source_ip": "0.0.0.0", "destination_port": 5e3, "interface_ip": "auto", "rtp_enabled": true}]}`,
		`{"receiver_id": null, "transport_params": [{"mxl_flow_id": "auto", "mxl_domain_id": null}]}`,
		`[{"id": "3b8be755-08ff-452b-b217-c9151eb21193", "params": {"transport_params": [{"interface_ip": "192.0.2.1"}]}}]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		value, err := decode(body)
		if err != nil {
			return
		}
		if orders, err := readBulk(value); err == nil && len(orders) > 0 {
			value = orders[0].body
		}
		checkEcho(t, senderForm, parameters{domainID: auto, flowID: auto}, value)
		staged, ok := checkEcho(t, receiverForm, describeLeg(switchboard.Leg{}), value)
		if !ok {
			return
		}
		leg := resolveLeg(staged.legs[0], switchboard.Port{})
		if leg.Port == 0 || leg.Destination.Is6() || leg.Destination.IsUnspecified() || leg.Source.Is6() || leg.Source.IsMulticast() {
			t.Fatalf("%v gives the leg %+v", staged.legs, leg)
		}
	})
}

func checkEcho(t *testing.T, f form, leg parameters, value any) (settings, bool) {
	blank := settings{legs: []parameters{leg}}
	p, err := f.parse(value)
	if err != nil {
		return blank, false
	}
	if p.time < 0 || p.time+p.time < 0 {
		t.Fatalf("the time %d can overflow", p.time)
	}
	staged, err := blank.merge(p, nil)
	if err != nil {
		return blank, false
	}
	shown := f.render(staged)
	delete(shown, "activation")
	text, err := json.Marshal(shown)
	if err != nil {
		t.Fatal(err)
	}
	value, _ = decode(text)
	if p, err = f.parse(value); err != nil {
		t.Fatalf("%s is shown, and refused: %v", text, err)
	}
	if again, err := blank.merge(p, nil); err != nil || !reflect.DeepEqual(again, staged) {
		t.Fatalf("%+v came back as %+v, %v", staged, again, err)
	}
	return staged, true
}
