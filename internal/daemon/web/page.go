package web

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ingestd/ingestd/internal/daemon/web/monitor"
	"github.com/ingestd/ingestd/internal/daemon/web/trend"
	"github.com/ingestd/ingestd/internal/status"
)

//go:embed page
var pageFiles embed.FS

// page is what only the address of web serves.
type page struct {
	host     string
	recorder trend.Recorder
	monitor  *monitor.Monitor
	last     atomic.Pointer[view]
}

// view is a status and its trend. Each is encoded once, if anyone asks.
type view struct {
	at            time.Time
	subjects      monitor.Subjects
	status, trend func() ([]byte, error)
}

func newPage() *page {
	p := &page{}
	p.host, _ = os.Hostname() // it is only a title
	p.monitor = monitor.Start(func() monitor.Subjects {
		if last := p.last.Load(); last != nil {
			return last.subjects
		}
		return monitor.Subjects{}
	})
	return p
}

func (p *page) publish(document *status.Document, now time.Time) {
	summary := p.recorder.Record(document, now)
	subjects := monitor.Subjects{Domain: document.Domain}
	for i := range document.Flows {
		flow := &document.Flows[i]
		subject := monitor.Subject{Name: flow.Name, ID: flow.ID, Whole: summary.Flows[i].Whole}
		switch {
		case flow.Ring.Bytes == 0:
		case flow.Media == "video":
			subjects.Video = append(subjects.Video, subject)
		case flow.Media == "audio" && flow.State == status.Receiving:
			subjects.Audio = append(subjects.Audio, subject)
		}
	}
	p.last.Store(&view{at: now, subjects: subjects, status: encodeOnce(document), trend: encodeOnce(summary)})
}

func encodeOnce(value any) func() ([]byte, error) {
	return sync.OnceValues(func() ([]byte, error) { return json.Marshal(value) })
}

func (p *page) routes() http.Handler {
	files, _ := fs.Sub(pageFiles, "page") // the name is valid
	routes := http.NewServeMux()
	routes.Handle("GET /", http.FileServerFS(files))
	routes.Handle("GET /status.json", p.withView(serveStatus))
	routes.Handle("GET /live/view", p.withView(p.serveView))
	routes.HandleFunc("GET /live/history", p.serveHistory)
	routes.HandleFunc("GET /live/levels", p.serveLevels)
	routes.HandleFunc("GET /live/pictures", p.servePictures)
	return routes
}

func (p *page) withView(serve func(http.ResponseWriter, *view) error) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		last := p.last.Load()
		if last == nil {
			http.Error(out, "starting", http.StatusServiceUnavailable)
		} else if err := serve(out, last); err != nil {
			http.Error(out, err.Error(), http.StatusInternalServerError)
		}
	}
}
