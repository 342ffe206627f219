package main

import (
	"encoding/json"
	"net/http"
	"regexp"
	"syscall"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func TestTheDemoServesItsPageUntilStopped(t *testing.T) {
	demo := testkit.Start(t, testkit.Binary(t), "demo", "--web", "127.0.0.1:0", "--domain", testkit.Domain(t))
	var url string
	testkit.Eventually(t, "the page's address", func() bool {
		url = regexp.MustCompile(`http://\S+/`).FindString(demo.Output())
		return url != ""
	})
	get := func(route string, reply any) bool {
		answer, err := http.Get(url + route)
		testkit.Must(t, err)
		defer answer.Body.Close()
		return json.NewDecoder(answer.Body).Decode(reply) == nil
	}
	testkit.Eventually(t, "whole grains and sound in every flow, from legs that are copies", func() bool {
		var document status.Document
		var levels map[string][]int
		if !get("status.json", &document) || !get("live/levels", &levels) {
			return false
		}
		for _, flow := range document.Flows {
			if flow.Grains.Complete == 0 && levels[flow.Name] == nil || flow.Packets.Duplicate == 0 || flow.Packets.Dropped["conflict"] > 0 {
				return false
			}
		}
		return len(document.Flows) > 3
	})
	if code := demo.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("exit %d", code)
	}
}
