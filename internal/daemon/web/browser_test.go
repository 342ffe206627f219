// The browser's bindings are slow to compile a second time, for the race detector.
//go:build !race

package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/browser"
)

// markup would show as an element, and not as text, if the page let it.
const markup = `<i id="leak">&amp;#"'</i>`

// One browser serves all the parts, because to start it takes longest.
func TestThePageInChromium(t *testing.T) {
	r := newRig(t, 40, 96, 54)
	tab := browser.Open(t, strings.Replace(r.PageURL(), "127.0.0.1", browser.Name, 1))
	const allInSight = `[...document.querySelectorAll(".tile")].filter((tile) => tile.getBoundingClientRect().bottom <= innerHeight).length === 40`

	tab.AwaitText("#bar", "All 40 OK")
	tab.Await(`[...document.images].filter((image) => image.naturalWidth === 96).length === 40`)
	tab.Await(allInSight)
	tab.AwaitText(".tile", "cam1", "1080p59.94", "233.252.0.1:5004", "red", "blue", "TC", "CC")
	tab.Await(`document.querySelector(".meter").ariaLabel === "cam1-audio: peaks -6, -12, -18, -24, -30, -36, -42, -48 dBFS"`)

	// A wide tile tells once what a group's flows have in common, and gives each other cause in full.
	r.setEdit(func(document *status.Document) bool {
		for i, message := range []string{"Nothing comes to 233.252.0.7.", "Nothing comes to 233.252.0.9.", "The VLAN is wrong."} {
			document.Flows[3+i].Alarms = []status.Alarm{{Code: "no_packets", Message: message}}
		}
		return true
	})
	tab.AwaitText(".tile", "cam2 Nothing comes to 233.252.0.7.", "Also cam2-audio", "cam2-data The VLAN is wrong.")
	tab.Await(`document.querySelector(".tile details").textContent.includes("233.252.0.9")`)
	tab.Await(allInSight)

	// Faults come first, with their whole text. An alarm that many share is told once.
	r.setEdit(func(document *status.Document) bool {
		for i := range document.Flows {
			document.Flows[i].Alarms = []status.Alarm{{Code: "clock_offset", Message: fmt.Sprint("Flow ", i, " is off.")}}
		}
		spoil(document, &document.Flows[3*20])
		return true
	})
	tab.AwaitText(".tile", markup, "packet_loss", "The alarm says "+markup)
	tab.AwaitText(".digest", "clock_offset on 119 flows", "Flow 0 is off.")
	tab.AwaitText("#bar", "1 host alarm", "1 fault", "40 warnings")
	tab.AwaitText("#wall", "ptp_offset", "The host's alarm says "+markup)
	tab.AwaitText("#host", "red locked", "08-00-11-FF-FE-21-E1-B0", "12.5 µs", "blue: no PTP", "domain 0", "44 of 128", "42%", "Reload rejected", "packet_loss")

	// The detail, by keyboard alone.
	tab.Press(kb.Tab + kb.Enter)
	id := r.flows[3*20].ID
	tab.AwaitText("dialog[open]", id, "1.25 ms, blue is later", "640.0 µs", "differs from PTP", "narrow linear", "Cinst\t3, limit 4", "Latency\t600.0 µs to 1.20 ms")
	tab.Await(`/L/.test(document.querySelector(".plot path.first").getAttribute("d"))`)
	tab.Press(kb.Tab + kb.Tab + kb.Enter)
	tab.Await(fmt.Sprintf(`document.activeElement.innerText === "Copied" && getSelection().toString() === %q`, id))
	if browser.Evaluate[bool](tab, `document.getElementById("leak") !== null`) {
		t.Error("a name became an element")
	}
	tab.Resize(360, 740)
	tab.Await(`document.querySelector("dialog").scrollWidth <= 360`)
	tab.Press(kb.Escape)
	tab.Await(`!document.querySelector("dialog").open && document.activeElement.closest(".tile.fault")`)
	tab.Await(`document.documentElement.scrollWidth <= 360`)

	// A daemon that answers, but has stopped reporting, is not well.
	r.setEdit(func(*status.Document) bool { return false })
	tab.AwaitText("#outage", "its status has stopped")
	tab.Await(`document.querySelector(".picture:not(.old) img") === null`)
}

// spoil fills in what only some hosts have, with markup wherever text from outside can be.
func spoil(document *status.Document, flow *status.Flow) {
	document.Alarms = []status.Alarm{{Code: "ptp_offset", Message: "The host's alarm says " + markup}}
	document.LastReload = &status.Reload{Time: time.Unix(1700000000, 0).UTC(), Error: markup}
	document.Ports[0].Device = markup
	document.Ports[0].PTP = &status.PTP{State: status.PTPLocked, Grandmaster: "08-00-11-FF-FE-21-E1-B0", Domain: 127, OffsetUS: 12.5}
	document.Ports[1].PTP = &status.PTP{State: status.PTPNone, Domain: 127, OtherDomains: []int{0}}
	flow.Name = markup
	flow.Group = markup
	flow.Alarms = []status.Alarm{{Code: "packet_loss", Message: "The alarm says " + markup}}
	flow.Connection = &status.Connection{By: markup}
	flow.Clock.Reference = markup
	flow.Clock.ReferenceMatches = new(false)
	flow.Legs[0].Timing = &status.Timing{Verdict: "narrow_linear", Reason: markup, Cinst: new(3), Cmax: 4, LatencyUS: &status.Range{Min: 600, Max: 1200}}
}
