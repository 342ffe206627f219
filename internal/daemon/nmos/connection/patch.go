package connection

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"regexp"
	"slices"
	"strings"

	"github.com/ingestd/ingestd/internal/daemon/nmos/tai"
	"github.com/ingestd/ingestd/internal/textfile"
)

// The modes of activation.
const (
	immediate = "activate_immediate"
	absolute  = "activate_scheduled_absolute"
	relative  = "activate_scheduled_relative"
)

const sdpType = "application/sdp"

// idPattern is that of the NMOS schemas. A registry refuses a receiver whose sender_id does not fit it.
var idPattern = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-[1-5][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)

// patch is the body of a PATCH. A field is nil if its key was absent, and a text is empty for null.
type patch struct {
	peer       *string
	enabled    *bool
	sdp        *string
	legs       []parameters
	activation *activation
	// time is the activation's requested_time.
	time tai.Time
}

// form says which keys the body of a sender or a receiver has.
type form struct {
	// peerKey is sender_id or receiver_id.
	peerKey string
	hasFile bool
	// parameters has a reader for each transport parameter, which returns the value in its one spelling.
	parameters map[string]func(value any) (any, error)
}

// decode reads one JSON value. Into a map it keeps the case of keys, and tells null from absent; into a struct it would not.
func decode(body []byte) (any, error) {
	var value any
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &value); err != nil {
		return nil, fmt.Errorf("the body is not JSON: %w", err)
	}
	return value, nil
}

// fields returns an object that has no keys but the known ones.
func fields(value any, what string, known ...string) (map[string]any, error) {
	object, ok := value.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("%s must be a JSON object", what)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if !slices.Contains(known, key) {
			return nil, fmt.Errorf("%s has the key %s, and takes only %s", what, textfile.Excerpt(key), strings.Join(known, ", "))
		}
	}
	return object, nil
}

// textOrNull returns "" for null.
func textOrNull(value any, what string) (string, error) {
	text, ok := value.(string)
	if !ok && value != nil {
		return "", fmt.Errorf("%s must be a string or null", what)
	}
	return text, nil
}

func (f form) parse(value any) (patch, error) {
	keys := []string{f.peerKey, "master_enable", "activation", "transport_params"}
	if f.hasFile {
		keys = append(keys, "transport_file")
	}
	object, err := fields(value, "the request", keys...)
	if err != nil {
		return patch{}, err
	}
	var p patch
	for _, key := range keys {
		value, present := object[key]
		if !present {
			continue
		}
		switch key {
		case f.peerKey:
			err = p.readPeer(key, value)
		case "master_enable":
			err = p.readEnabled(value)
		case "activation":
			err = p.readActivation(value)
		case "transport_params":
			p.legs, err = f.readLegs(value)
		case "transport_file":
			err = p.readFile(value)
		}
		if err != nil {
			return patch{}, err
		}
	}
	return p, nil
}

func (p *patch) readPeer(key string, value any) error {
	id, _ := value.(string)
	if value != nil && !idPattern.MatchString(id) {
		return fmt.Errorf("%s must be a UUID in lower case, or null", key)
	}
	p.peer = &id
	return nil
}

func (p *patch) readEnabled(value any) error {
	enabled, ok := value.(bool)
	if !ok {
		return errors.New("master_enable must be true or false")
	}
	p.enabled = &enabled
	return nil
}

func (p *patch) readActivation(value any) error {
	object, err := fields(value, "activation", "mode", "requested_time")
	if err != nil {
		return err
	}
	mode, present := object["mode"]
	if !present || !slices.Contains([]any{nil, immediate, absolute, relative}, mode) {
		return fmt.Errorf("activation needs a mode: %s, %s, %s or null", immediate, absolute, relative)
	}
	p.activation = &activation{}
	p.activation.mode, _ = mode.(string)
	requested, err := textOrNull(object["requested_time"], "requested_time")
	if err != nil {
		return err
	}
	if object["requested_time"] != nil {
		if p.time, err = tai.Parse(requested); err != nil {
			return fmt.Errorf("requested_time: %w", err)
		}
	}
	if p.activation.scheduled() {
		if requested == "" {
			return fmt.Errorf("%s needs a requested_time", mode)
		}
		p.activation.requested = requested
	}
	return nil
}

// readFile takes empty data as null, which is how some controllers disconnect.
func (p *patch) readFile(value any) error {
	object, err := fields(value, "transport_file", "data", "type")
	if err != nil {
		return err
	}
	if _, present := object["data"]; !present {
		return errors.New("transport_file needs data: an SDP, or null")
	}
	data, dataErr := textOrNull(object["data"], "the data of transport_file")
	kind, kindErr := textOrNull(object["type"], "the type of transport_file")
	if err := cmp.Or(dataErr, kindErr); err != nil {
		return err
	}
	if mediaType, _, _ := mime.ParseMediaType(kind); data != "" && mediaType != sdpType {
		return fmt.Errorf("the type of transport_file is %s, and must be %s", textfile.Excerpt(kind), sdpType)
	}
	if len(data) > maxSDPBytes {
		return fmt.Errorf("the SDP is over the limit of %d KiB", maxSDPBytes>>10)
	}
	p.sdp = &data
	return nil
}

func (f form) readLegs(value any) ([]parameters, error) {
	list, ok := value.([]any)
	if !ok {
		return nil, errors.New("transport_params must be an array, with an object for each leg")
	}
	legs := []parameters{}
	names := slices.Sorted(maps.Keys(f.parameters))
	for i, item := range list {
		what := fmt.Sprintf("leg %d of transport_params", i+1)
		given, err := fields(item, what, names...)
		if err != nil {
			return nil, err
		}
		leg := parameters{}
		for _, name := range slices.Sorted(maps.Keys(given)) {
			if leg[name], err = f.parameters[name](given[name]); err != nil {
				return nil, fmt.Errorf("%s: %s %w", what, name, err)
			}
		}
		legs = append(legs, leg)
	}
	return legs, nil
}

// mode is empty if the patch activates nothing.
func (p patch) mode() string {
	if p.activation == nil {
		return ""
	}
	return p.activation.mode
}

// cancels reports whether the patch has a mode of null.
func (p patch) cancels() bool { return p.activation != nil && p.activation.mode == "" }

// disconnects reports whether the patch switches off, which nothing else in it may prevent.
func (p patch) disconnects() bool { return p.enabled != nil && !*p.enabled && p.mode() != "" }
