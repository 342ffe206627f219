package doctor

import (
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"slices"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/textfile"
)

// routing is what the checks know of the stored state and the NMOS node.
type routing struct {
	stateDir machine.Directory
	stored   switchboard.Stored
	// storedErr says why the stored state cannot be used, and tlsErr why the node's certificate cannot.
	storedErr, tlsErr error
	// addresses are those that Linux has on this host.
	addresses []netip.Addr
}

func gatherRouting(c *config.Config) routing {
	r := routing{stateDir: machine.ReadDirectory(c.StateDir)}
	r.stored, r.storedErr = switchboard.Inspect(c)
	if c.NMOS == nil {
		return r
	}
	networks, _ := net.InterfaceAddrs() // with none, the check says that the address is not here
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			r.addresses = append(r.addresses, prefix.Addr())
		}
	}
	if c.NMOS.TLS != nil {
		r.tlsErr = checkTLS(c.NMOS.TLS)
	}
	return r
}

func checkTLS(files *config.TLS) error {
	chain, chainErr := textfile.ReadOrdinary(files.Cert)
	key, keyErr := textfile.ReadOrdinary(files.Key)
	if err := errors.Join(chainErr, keyErr); err != nil {
		return err
	}
	_, err := tls.X509KeyPair([]byte(textfile.Decode(chain)), []byte(textfile.Decode(key)))
	if err == nil && files.CA != "" {
		_, err = textfile.ReadOrdinary(files.CA)
	}
	return err
}

func (f *facts) stateDirectory() []Finding {
	name, dir := f.config.StateDir, f.stateDir
	// Only a node that has yet to store its id needs the directory to start.
	needed := f.config.NMOS != nil && f.config.NMOS.ID == uuid.Nil && !f.stored.HasNodeID
	switch {
	case !f.configured:
		return nil
	case errors.Is(f.storedErr, switchboard.ErrForeign):
		return failIf(needed, "set state_dir to a directory of this daemon's own", "the state directory %s belongs to another ingestd, so no flow can be switched", name)
	case f.storedErr != nil:
		return fail("see \"The stored state\" in routing.md", "%s", f.storedErr)
	case !dir.IsDir:
		return failIf(needed, "correct state_dir", "the state directory %s cannot be made, so no flow can be switched: %s is not a directory", name, dir.Path)
	case !dir.Writable:
		unitMakesIt := name == config.DefaultStateDir && dir.Path != name
		return failIf(needed && !unitMakesIt, "set state_dir to a directory of this user's; ingestd's unit makes "+config.DefaultStateDir+" itself",
			"this user cannot write to %s, for the state directory, so no flow can be switched", dir.Path)
	case dir.Tmpfs:
		return warn("set state_dir to a directory on a disk", "the state directory %s is on tmpfs, so a reboot forgets the connections and the NMOS node's id", name)
	}
	return ok("the state directory %s can be written, and holds %d connection(s)", name, f.stored.Connections)
}

func (f *facts) nmos() (findings []Finding) {
	settings := f.config.NMOS
	if settings == nil {
		return nil
	}
	listen := netip.MustParseAddrPort(settings.Listen).Addr().Unmap().WithZone("")
	if !listen.IsUnspecified() && !listen.IsLoopback() && !slices.Contains(f.addresses, listen) {
		findings = append(findings, fail("use an address from \"ip address\"; Linux does not have that of a device: port",
			"nmos.listen is %s, and Linux has no such address on this host", settings.Listen)...)
	}
	if f.tlsErr != nil {
		findings = append(findings, fail("give a certificate and its key as PEM files that this user may read", "nmos.tls: %s", f.tlsErr)...)
	}
	if slices.ContainsFunc(settings.Allow, func(network netip.Prefix) bool { return network.Bits() == 0 }) {
		findings = append(findings, warn("list only the controllers' addresses in nmos.allow", "every host that reaches %s may switch flows", settings.Listen)...)
	}
	if findings == nil {
		return ok("the NMOS node has an address of this host, %s, and takes writes from %v", settings.Listen, settings.Allow)
	}
	return findings
}
