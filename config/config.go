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

// Config is a whole config file. Its paths are absolute.
type Config struct {
	Domain     string
	RuntimeDir string
	// Metrics is the HOST:PORT that serves metrics, or "" for none.
	Metrics string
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

func parse(data []byte, dir string) (*Config, error) {
	return parseWith(data, dir, func(_ *Config, failed FailedFlow) error { return failed.Err })
}

func parsePartly(data []byte, dir string) (*Config, error) {
	return parseWith(data, dir, func(c *Config, failed FailedFlow) error {
		c.Failed = append(c.Failed, failed)
		return nil
	})
}

func parseWith(data []byte, dir string, onFailure func(*Config, FailedFlow) error) (*Config, error) {
	root, err := parseDocument(textfile.Decode(data))
	if err != nil {
		return nil, err
	}
	c := &Config{RuntimeDir: DefaultRuntimeDir}
	var flows []*yaml.Node
	err = mapping(root, "the config", map[string]reader{
		"domain":       scalar(pathIn(dir, &c.Domain)),
		"runtime_dir":  scalar(pathIn(dir, &c.RuntimeDir)),
		"hugepage_dir": scalar(pathIn(dir, &c.HugepageDir)),
		"metrics":      scalar(c.setMetrics),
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
	var loaded []*yaml.Node
	for position, node := range flows {
		failed, err := c.readFlow(node, dir)
		if failed != nil {
			failed.Position = position
			err = onFailure(c, *failed)
		} else {
			loaded = append(loaded, node)
		}
		if err != nil {
			return nil, err
		}
	}
	if at, err := firstClash(c.Flows); err != nil {
		return nil, errorAt(loaded[at], "%w", err)
	}
	if at, err := c.firstFailedClash(); err != nil {
		return nil, errorAt(flows[at], "%w", err)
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

func (c *Config) setMetrics(text string) error {
	_, port, err := net.SplitHostPort(text)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return fmt.Errorf("%s is not an address with a port, like 127.0.0.1:9464", textfile.Excerpt(text))
	}
	c.Metrics = text
	return nil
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

// readFlow adds a flow. It returns an error for a fault in the config's own text, and otherwise the flow if that failed.
func (c *Config) readFlow(node *yaml.Node, dir string) (*FailedFlow, error) {
	var name, sdpPath string
	var ports []string
	var replicas []Replica
	options := DefaultOptions()
	readers := map[string]reader{
		"name":  scalar(func(text string) error { name = text; return checkName(text) }),
		"sdp":   scalar(pathIn(dir, &sdpPath)),
		"ports": list(scalar(func(text string) error { ports = append(ports, text); return c.checkPortName(text) })),
		"replicate": list(func(node *yaml.Node) error {
			replica, err := readReplica(node, dir)
			replicas = append(replicas, replica)
			return err
		}),
	}
	for key, set := range options.setters() {
		readers[key] = scalar(set)
	}
	if err := mapping(node, "a flow", readers); err != nil {
		return nil, err
	}
	if name == "" || sdpPath == "" {
		return nil, errorAt(node, "a flow needs a name and an sdp file")
	}
	flow, err := LoadFlow(name, sdpPath, options)
	if err == nil {
		err = c.assignPorts(&flow, ports)
	}
	if err != nil {
		return &FailedFlow{Name: name, ID: options.ID, Err: errorAt(node, "flow %q: %w", name, err)}, nil
	}
	flow.Replicate = replicas
	c.Flows = append(c.Flows, flow)
	return nil, nil
}

func (c *Config) checkPortName(name string) error {
	var names []string
	for _, port := range c.Ports {
		names = append(names, port.Name)
	}
	if !slices.Contains(names, name) {
		return fmt.Errorf("there is no port %s: the ports are %q", textfile.Excerpt(name), names)
	}
	return nil
}
