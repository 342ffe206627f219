package resource

import (
	"encoding/json"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/internal/daemon/switchboard"
)

// The transports of receivers and of senders.
const (
	TransportRTP = "urn:x-nmos:transport:rtp"
	TransportMXL = "urn:x-nmos:transport:mxl"
)

const (
	nodeVersion = "v1.3"
	clockName   = "clk0"
	product     = "ingestd"
	tagGroup    = "urn:x-nmos:tag:grouphint/v1.0"
)

// ConnectionVersions are the versions of IS-05 that the device has.
var ConnectionVersions = []string{"v1.1", "v1.2"}

type object = map[string]any

// Nullable is JSON's null for an empty text.
func Nullable(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (i Identity) deviceID() uuid.UUID { return i.ID(Device, "") }

func (i Identity) href(path string) string {
	location := url.URL{Scheme: i.Scheme, Host: net.JoinHostPort(i.Host, strconv.Itoa(i.Port)), Path: path}
	return location.String()
}

// assetTags are those of BCP-002-02.
func (i Identity) assetTags() object {
	return object{
		"urn:x-nmos:tag:asset:manufacturer/v1.0": []string{product},
		"urn:x-nmos:tag:asset:product/v1.0":      []string{product},
		"urn:x-nmos:tag:asset:instance-id/v1.0":  []string{i.Node.String()},
	}
}

// groupTags are those of BCP-002-01, in which a colon would end the group's name.
func groupTags(group, role string) object {
	return object{tagGroup: []string{strings.ReplaceAll(group, ":", "_") + ":" + role}}
}

func format(r switchboard.Receiver) string { return "urn:x-nmos:format:" + r.Media.String() }

func (i Identity) node(receivers []switchboard.Receiver, clock clock) object {
	return object{
		"label":       i.Label,
		"description": "ST 2110 into MXL",
		"tags":        i.assetTags(),
		"href":        i.href("/"),
		"caps":        object{},
		"services":    []object{},
		"clocks":      []object{clock.describe()},
		"interfaces":  interfaces(receivers),
		"api": object{
			"versions":  []string{nodeVersion},
			"endpoints": []object{{"host": i.Host, "port": i.Port, "protocol": i.Scheme, "authorization": false}},
		},
	}
}

func interfaces(receivers []switchboard.Receiver) []object {
	list := []object{}
	var names []string
	for _, receiver := range receivers {
		for _, port := range receiver.Ports {
			if slices.Contains(names, port.Name) {
				continue
			}
			names = append(names, port.Name)
			mac := make(net.HardwareAddr, 6) // the schema wants one also of a port that has none
			copy(mac, port.MAC)
			list = append(list, object{"name": port.Name, "chassis_id": nil, "port_id": strings.ReplaceAll(mac.String(), ":", "-")})
		}
	}
	return list
}

func (i Identity) device(children []Resource) object {
	ids := map[Kind][]uuid.UUID{Sender: {}, Receiver: {}}
	for _, child := range children {
		ids[child.Kind] = append(ids[child.Kind], child.ID)
	}
	var controls []object
	for _, version := range ConnectionVersions {
		controls = append(controls, object{
			"type":          "urn:x-nmos:control:sr-ctrl/" + version,
			"href":          i.href("/x-nmos/connection/" + version + "/"),
			"authorization": false,
		})
	}
	tags := i.assetTags()
	tags["urn:x-nmos:tag:asset:function/v1.0"] = []string{"Gateway"}
	return object{
		"label":       i.Label,
		"description": "ST 2110 receivers and MXL senders",
		"tags":        tags,
		"type":        "urn:x-nmos:device:generic",
		"node_id":     i.Node,
		"senders":     ids[Sender],
		"receivers":   ids[Receiver],
		"controls":    controls,
	}
}

// child has the keys that a flow's source, sender and receiver share.
func (i Identity) child(r switchboard.Receiver, group string) object {
	return object{"label": r.Name, "description": r.Name, "device_id": i.deviceID(), "tags": groupTags(group, r.Role)}
}

func (i Identity) receiver(r switchboard.Receiver) object {
	var bindings []string
	for _, port := range r.Ports {
		bindings = append(bindings, port.Name)
	}
	subscription := object{"active": r.Active.Enabled, "sender_id": nil}
	if r.Active.Enabled {
		subscription["sender_id"] = Nullable(r.Active.SenderID)
	}
	// A role is unique in its group, and the sender has it in the flow's own.
	body := i.child(r, r.Group+" in")
	body["format"] = format(r)
	body["caps"] = capabilities(r)
	body["transport"] = TransportRTP
	body["interface_bindings"] = bindings
	body["subscription"] = subscription
	return body
}

// flow is the ring's own definition, so that a controller and a reader see one description.
func (i Identity) flow(r switchboard.Receiver) object {
	body := object{}
	_ = json.Unmarshal(r.Ring.Definition, &body) // this program wrote it
	body["source_id"] = i.ID(Source, r.Name)
	body["device_id"] = i.deviceID()
	return body
}

func (i Identity) source(r switchboard.Receiver, flow object) object {
	body := i.child(r, r.Group)
	body["format"] = format(r)
	body["caps"] = object{}
	body["parents"] = []string{}
	body["clock_name"] = clockName
	if rate, ok := flow["grain_rate"]; ok {
		body["grain_rate"] = rate
	}
	if count, ok := flow["channel_count"].(float64); ok {
		var channels []object
		for channel := range int(count) {
			channels = append(channels, object{"label": "Channel " + strconv.Itoa(channel+1)})
		}
		body["channels"] = channels
	}
	return body
}

func (i Identity) sender(r switchboard.Receiver, receiverID string) object {
	subscription := object{"active": !r.Ring.Stopped, "receiver_id": nil}
	if !r.Ring.Stopped {
		subscription["receiver_id"] = Nullable(receiverID)
	}
	body := i.child(r, r.Group)
	body["description"] = "MXL flow " + r.Ring.ID.String() // so a new ring gives a new version
	body["flow_id"] = i.ID(Flow, r.Name)
	body["transport"] = TransportMXL
	body["manifest_href"] = nil
	body["interface_bindings"] = []string{}
	body["subscription"] = subscription
	return body
}
