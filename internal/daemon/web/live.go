package web

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"strconv"
	"time"
)

// sendJSON writes parts that are shared by all viewers, so that a slow one holds no copy.
func sendJSON(out http.ResponseWriter, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	out.Header().Set("Content-Type", "application/json")
	out.Header().Set("Content-Length", strconv.Itoa(length))
	for _, part := range parts {
		_, _ = out.Write(part) // the viewer has gone
	}
}

func sendValue(out http.ResponseWriter, value any) {
	text, err := json.Marshal(value)
	if err != nil {
		http.Error(out, err.Error(), http.StatusInternalServerError)
		return
	}
	sendJSON(out, text)
}

func serveStatus(out http.ResponseWriter, last *view) error {
	document, err := last.status()
	if err == nil {
		sendJSON(out, document, []byte("\n"))
	}
	return err
}

// serveView gives ages, and not times, because a viewer's clock may be wrong.
func (p *page) serveView(out http.ResponseWriter, last *view) error {
	document, statusErr := last.status()
	trend, trendErr := last.trend()
	host, hostErr := json.Marshal(p.host)
	if err := errors.Join(statusErr, trendErr, hostErr); err != nil {
		return err
	}
	head := fmt.Appendf(nil, `{"host":%s,"age_ms":%d,"trend":`, host, time.Since(last.at).Milliseconds())
	sendJSON(out, head, trend, []byte(`,"status":`), document, []byte("}"))
	return nil
}

func (p *page) serveHistory(out http.ResponseWriter, request *http.Request) {
	points, known := p.recorder.History(request.URL.Query().Get("flow"))
	if !known {
		http.Error(out, "there is no such flow", http.StatusNotFound)
		return
	}
	sendValue(out, points)
}

func (p *page) serveLevels(out http.ResponseWriter, _ *http.Request) {
	sendValue(out, p.monitor.Levels())
}

// caption goes with each thumbnail.
type caption struct {
	Flow     string `json:"flow"`
	Problem  string `json:"problem,omitempty"`
	Serial   uint64 `json:"serial"`
	AgeMS    int64  `json:"age_ms"`
	StillMS  int64  `json:"still_ms"`
	Transfer string `json:"transfer"`
}

type captions struct {
	IntervalMS int64     `json:"interval_ms"`
	Pictures   []caption `json:"pictures"`
}

// servePictures sends a form: every caption, and each JPEG whose serial is above "after", named by that serial.
// They go together so that no picture is shown with the age of another.
func (p *page) servePictures(out http.ResponseWriter, request *http.Request) {
	after, _ := strconv.ParseUint(request.URL.Query().Get("after"), 10, 64) // without it, all are sent
	gallery := p.monitor.Gallery()
	index := captions{IntervalMS: gallery.Interval.Milliseconds(), Pictures: []caption{}}
	for _, picture := range gallery.Pictures {
		entry := caption{Flow: picture.Flow, Problem: picture.Problem}
		if picture.JPEG != nil {
			entry.Serial = picture.Serial
			entry.AgeMS = time.Since(picture.Time).Milliseconds()
			entry.StillMS = picture.Still.Milliseconds()
			entry.Transfer = picture.Transfer
		}
		index.Pictures = append(index.Pictures, entry)
	}
	// The buffer keeps its first error, and a viewer that has gone need not be told of it.
	buffer := bufio.NewWriterSize(out, 32<<10)
	form := multipart.NewWriter(buffer)
	out.Header().Set("Content-Type", form.FormDataContentType())
	if part, err := form.CreateFormField("captions"); err == nil {
		_ = json.NewEncoder(part).Encode(index)
	}
	for _, picture := range gallery.Pictures {
		if picture.JPEG == nil || picture.Serial <= after {
			continue
		}
		disposition := multipart.FileContentDisposition(strconv.FormatUint(picture.Serial, 10), "picture.jpg")
		if part, err := form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {disposition}, "Content-Type": {"image/jpeg"}}); err == nil {
			_, _ = part.Write(picture.JPEG)
		}
	}
	_ = form.Close()
	_ = buffer.Flush()
}
