package config

import (
	"errors"
	"fmt"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/ingestd/ingestd/internal/textfile"
)

// PTP says which PTP the ports watch. The defaults are those of ST 2059-2.
type PTP struct {
	Domain int
	// MaxOffset is how far the host's TAI may be from PTP's time.
	MaxOffset time.Duration
}

func (c *Config) readPTP(node *yaml.Node) error {
	c.PTP = &PTP{Domain: 127, MaxOffset: time.Millisecond}
	if isEmpty(node) {
		return nil
	}
	return mapping(node, "ptp", map[string]reader{
		"domain":     scalar(number(&c.PTP.Domain, 0, 255)),
		"max_offset": scalar(c.PTP.setMaxOffset),
	})
}

func (p *PTP) setMaxOffset(text string) error {
	if err := duration(&p.MaxOffset, time.Minute)(text); err != nil {
		return err
	}
	if p.MaxOffset == 0 {
		return errors.New("no clock is that exact: give a time like 1ms")
	}
	return nil
}

func (p *Port) setPTPTap(text string) error {
	if !interfaceName.MatchString(text) {
		return fmt.Errorf("%s is not the name of a TAP device, like ptp0", textfile.Excerpt(text))
	}
	return plainText(&p.PTPTap)(text)
}

func (c *Config) checkRelays() error {
	for _, port := range c.Ports {
		if port.PTPTap != "" && c.PTP == nil {
			return fmt.Errorf("port %q has ptp_tap, and the config has no ptp section: add one, such as \"ptp: {domain: 127}\"", port.Name)
		}
	}
	return nil
}
