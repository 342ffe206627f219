package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/uuid"
	"go.yaml.in/yaml/v3"

	"github.com/ingestd/ingestd/internal/textfile"
)

var hostName = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_-]{0,62})(\.[A-Za-z0-9_][A-Za-z0-9_-]{0,62}){0,15}\.?$`)

// NMOS is the node that serves IS-04 and IS-05.
type NMOS struct {
	// Listen is an IP address with a port. It is 0.0.0.0 only beside Advertise.
	Listen string
	// Allow has the networks that may write. There is at least one.
	Allow []netip.Prefix
	// Discovery is how a registry is found: "auto", "dns", "mdns" or "off". It is empty if Registries lists them.
	Discovery string
	// Registries are http or https URLs, with no slash at the end.
	Registries []string
	// Advertise is the host name or address by which others reach the node, or "" for that of Listen.
	Advertise string
	// Search has the DNS domains in which to look for a registry. With none, the host's own are used.
	Search []string
	// ID is the node's id. If it is zero, one is made and stored.
	ID    uuid.UUID
	Label string
	// Origins are the web pages that may write, like "https://panel.example.net", or "*" for any.
	Origins []string
	// TLS is nil for plain HTTP.
	TLS *TLS
}

// TLS has the paths of PEM files. CA, which may be empty, is trusted for registries.
type TLS struct{ Cert, Key, CA string }

func (c *Config) readNMOS(node *yaml.Node, dir string) error {
	n := new(NMOS)
	err := mapping(node, "the nmos section", map[string]reader{
		"listen":    scalar(n.setListen),
		"allow":     list(scalar(n.addAllowed)),
		"registry":  list(scalar(n.addRegistry)),
		"advertise": scalar(n.setAdvertise),
		"search":    list(scalar(n.addSearch)),
		"id":        scalar(identifier(&n.ID)),
		"label":     scalar(name(&n.Label)),
		"origins":   list(scalar(n.addOrigin)),
		"tls":       func(node *yaml.Node) error { return n.readTLS(node, dir) },
	})
	switch {
	case err != nil:
		return err
	case n.Listen == "":
		return errors.New("it needs listen, an address of this host with a port, like 192.0.2.100:3212")
	case len(n.Allow) == 0:
		return errors.New("it needs allow, the networks that may switch flows, like [192.0.2.0/24]")
	case netip.MustParseAddrPort(n.Listen).Addr().IsUnspecified() && n.Advertise == "":
		return fmt.Errorf("listen %s names no address that controllers could be told: give one of this host's, or add advertise", n.Listen)
	case n.Discovery == "" && len(n.Registries) == 0:
		n.Discovery = "auto"
	}
	c.NMOS = n
	return nil
}

func (n *NMOS) setListen(text string) error {
	address, err := netip.ParseAddrPort(text)
	if err != nil {
		return fmt.Errorf("%s is not an IP address with a port, like 192.0.2.100:3212", textfile.Excerpt(text))
	}
	n.Listen = address.String()
	return nil
}

func (n *NMOS) addAllowed(text string) error {
	network, err := netip.ParsePrefix(text)
	if address, addressErr := netip.ParseAddr(text); addressErr == nil {
		network, err = address.Prefix(address.BitLen())
	}
	if err != nil {
		return fmt.Errorf("%s is not a network like 192.0.2.0/24, or one address", textfile.Excerpt(text))
	}
	n.Allow = append(n.Allow, network.Masked())
	return nil
}

func (n *NMOS) addRegistry(text string) error {
	var way string
	isWay := choice(&way, "auto", "dns", "mdns", "off")(text) == nil
	switch {
	case n.Discovery != "" || isWay && len(n.Registries) > 0:
		return errors.New("give one of auto, dns, mdns and off, or else only URLs")
	case isWay:
		n.Discovery = way
	case webAddress(text) == nil:
		return fmt.Errorf("%s is not auto, dns, mdns, off or a URL like http://192.0.2.5:8010", textfile.Excerpt(text))
	default:
		n.Registries = append(n.Registries, strings.TrimRight(text, "/"))
	}
	return nil
}

// webAddress returns nil for anything but an http or https URL with no more than a host and a path.
func webAddress(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	if u.Hostname() == "" || u.User != nil || strings.ContainsAny(text, "?# ") || textfile.Printable(text) != text {
		return nil
	}
	return u
}

func (n *NMOS) setAdvertise(text string) error {
	address, err := netip.ParseAddr(text)
	if err != nil && !hostName.MatchString(text) || address.IsUnspecified() || address.Zone() != "" {
		return fmt.Errorf("%s is not a host's name or address, with no port", textfile.Excerpt(text))
	}
	n.Advertise = text
	return nil
}

func (n *NMOS) addSearch(text string) error {
	if !hostName.MatchString(text) {
		return fmt.Errorf("%s is not a DNS domain like studio.example.net", textfile.Excerpt(text))
	}
	n.Search = append(n.Search, text)
	return nil
}

func (n *NMOS) addOrigin(text string) error {
	origin := strings.ToLower(strings.TrimSuffix(text, "/"))
	if u := webAddress(origin); origin != "*" && (u == nil || u.Path != "") {
		return fmt.Errorf("%s is not \"*\" or a web page's origin, like https://panel.example.net", textfile.Excerpt(text))
	}
	n.Origins = append(n.Origins, origin)
	return nil
}

func (n *NMOS) readTLS(node *yaml.Node, dir string) error {
	n.TLS = new(TLS)
	err := mapping(node, "tls", map[string]reader{
		"cert": scalar(pathIn(dir, &n.TLS.Cert)),
		"key":  scalar(pathIn(dir, &n.TLS.Key)),
		"ca":   scalar(pathIn(dir, &n.TLS.CA)),
	})
	if err == nil && (n.TLS.Cert == "" || n.TLS.Key == "") {
		return errors.New("it needs cert and key, the paths of two PEM files")
	}
	return err
}
