// Package config reads ingestd's config file and the SDP files that it names.
// It opens no device. docs/config.md describes each key.
package config

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingestd/ingestd/internal/textfile"
)

// DefaultRuntimeDir is where the daemon publishes its status, unless told otherwise.
const DefaultRuntimeDir = "/run/ingestd"

// DefaultStateDir is where the daemon stores what must outlive a reboot, unless told otherwise.
const DefaultStateDir = "/var/lib/ingestd"

// Config is a whole config file. Its paths are absolute.
type Config struct {
	Domain     string
	RuntimeDir string
	// Metrics is the HOST:PORT that serves metrics, or "" for none.
	Metrics string
	// Web is the HOST:PORT that serves the page, or "" for none. It may be Metrics.
	Web string
	// HugepageDir is a directory on hugetlbfs for grain files, or "".
	HugepageDir string
	// Cores are the polling cores. With none, one is chosen near the first port.
	Cores []int
	// Spin keeps the cores polling while no packets come.
	Spin bool
	// EALArgs are passed on to DPDK.
	EALArgs []string
	Ports   []Port
	Flows   []Flow
	// Failed has the flows that LoadPartly left out of Flows.
	Failed []FailedFlow
	// Awaiting has the flows with neither sdp nor format, which only a config with NMOS can have.
	Awaiting []AwaitingFlow
	// StateDir holds the connections and the NMOS node's id.
	StateDir string
	// NMOS is nil unless the config has that section.
	NMOS *NMOS
	// PTP is nil unless the config has that section.
	PTP *PTP
}

// Load reads and checks a config file. Relative paths in it start at its directory.
func Load(path string) (*Config, error) { return loadWith(path, parse) }

// LoadPartly is Load, but a flow whose SDP file cannot be used goes into Failed, and is no error.
func LoadPartly(path string) (*Config, error) { return loadWith(path, parsePartly) }

func loadWith(path string, parse func(data []byte, dir string) (*Config, error)) (*Config, error) {
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	config, err := parse(data, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i, failed := range config.Failed {
		config.Failed[i].Err = fmt.Errorf("%s: %w", path, failed.Err)
	}
	return config, nil
}

func parse(data []byte, dir string) (*Config, error) { return parseWith(data, dir, false) }

func parsePartly(data []byte, dir string) (*Config, error) { return parseWith(data, dir, true) }

func parseWith(data []byte, dir string, partly bool) (*Config, error) {
	root, err := parseDocument(textfile.Decode(data))
	if err != nil {
		return nil, err
	}
	c := &Config{RuntimeDir: DefaultRuntimeDir, StateDir: DefaultStateDir}
	var flows []*yaml.Node
	err = mapping(root, "the config", map[string]reader{
		"domain":       scalar(pathIn(dir, &c.Domain)),
		"runtime_dir":  scalar(pathIn(dir, &c.RuntimeDir)),
		"state_dir":    scalar(pathIn(dir, &c.StateDir)),
		"nmos":         func(node *yaml.Node) error { return c.readNMOS(node, dir) },
		"ptp":          c.readPTP,
		"hugepage_dir": scalar(pathIn(dir, &c.HugepageDir)),
		"metrics":      scalar(listenAddress(&c.Metrics)),
		"web":          scalar(listenAddress(&c.Web)),
		"cores":        list(scalar(c.addCore)),
		"spin":         scalar(boolean(&c.Spin)),
		"eal_args":     list(scalar(func(text string) error { c.EALArgs = append(c.EALArgs, strings.Fields(text)...); return nil })),
		"ports":        list(c.readPort),
		"flows":        list(func(node *yaml.Node) error { flows = append(flows, node); return nil }),
	})
	switch {
	case err != nil:
		return nil, err
	case c.Domain == "":
		return nil, errors.New("it has no domain: add the directory for the flows, such as \"domain: /dev/shm/mxl\"")
	case len(c.Ports) == 0:
		return nil, errors.New("it has no ports: add at least one, with a name and a device or interface")
	}
	if err := c.checkRelays(); err != nil {
		return nil, err
	}
	if err := c.readFlows(flows, dir, partly); err != nil {
		return nil, err
	}
	return c, nil
}

func pathIn(dir string, target *string) setter {
	return func(text string) error {
		if strings.HasPrefix(text, "~/") {
			return errors.New("\"~\" means nothing here: write the whole path")
		}
		if err := plainText(target)(text); err != nil {
			return err
		}
		if *target = filepath.Clean(text); !filepath.IsAbs(text) {
			*target = filepath.Join(dir, text)
		}
		return nil
	}
}

func listenAddress(target *string) setter {
	return func(text string) error {
		_, port, err := net.SplitHostPort(text)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
			return fmt.Errorf("%s is not an address with a port, like 127.0.0.1:9464", textfile.Excerpt(text))
		}
		*target = text
		return nil
	}
}

func (c *Config) addCore(text string) error {
	const maxCores = 32
	var core int
	if err := number(&core, 0, 1023)(text); err != nil {
		return fmt.Errorf("%w; write the cores like [2, 3]", err)
	}
	if slices.Contains(c.Cores, core) || len(c.Cores) == maxCores {
		return fmt.Errorf("list each core once, and at most %d", maxCores)
	}
	c.Cores = append(c.Cores, core)
	return nil
}
