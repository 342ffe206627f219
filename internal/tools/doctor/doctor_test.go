package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/machine"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/st2110/sdp"
)

const (
	gib     = 1 << 30
	address = "0000:3b:00.0"
)

// sound is a host with nothing wrong: one NIC on vfio-pci, and one of the kernel's.
func sound() *facts {
	return &facts{
		configured: true, config: &config.Config{Domain: "/dev/shm/mxl"},
		ports: []port{
			{
				Port: config.Port{Name: "red", Device: address}, node: 1, mbufs: gib / 16,
				nodePages: machine.NodePages{Node: 1, Known: true, Free: gib},
				pci:       machine.PCIDevice{Address: address, Exists: true, Driver: "vfio-pci", Group: "7"},
				mates:     []machine.PCIDevice{{Address: "0000:3a:00.0", Driver: "pcieport"}},
			},
			{Port: config.Port{Name: "blue", Interface: "eth2"}, nic: machine.Interface{Exists: true, Up: true, MTU: 1500, Mbps: 10000}, node: 1, bitRate: 9e9, frameRoom: 2048},
		},
		cores: []core{{cpu: 2, node: 1, isolated: true, siblings: "2,34"}, {cpu: 3, node: 1, isolated: true, siblings: "3,35"}},
		flows: 16, grains: 128, rings: gib, newRings: gib, mbufs: gib / 4, groups: 40, nodes: 2, mayReadInterfaces: true,
		locked: machine.Locked{Limit: 2 * gib}, memory: 8 * gib, reservedHuge: gib, hugetlbFree: gib, blockFree: 2 * gib, tmpfsHuge: true,
		domainDir:  machine.Directory{Path: "/dev/shm", IsDir: true, Writable: true, Tmpfs: true, Free: 4 * gib, Limited: true},
		runtimeDir: machine.Directory{Path: "/run", IsDir: true, Writable: true},
		routing:    routing{stateDir: machine.Directory{Path: "/var/lib", IsDir: true, Writable: true}, addresses: []netip.Addr{netip.MustParseAddr("192.0.2.100")}},
		hugeDir:    machine.Directory{Path: "/huge", IsDir: true, Writable: true, Hugetlbfs: true, BlockSize: hugePage},
		clock:      machine.Clock{TAIOffset: 37 * time.Second, Synchronised: true}, kernel: "avx2",
		daemon: &status.Document{Ports: []status.Port{{Name: "red", PTP: &status.PTP{State: status.PTPLocked}}}},
	}
}

func TestEachFaultGivesOneFindingWithItsFix(t *testing.T) {
	mellanox := func(driver string) func(*facts) {
		return func(f *facts) { f.groups, f.ports[0].pci.Mellanox, f.ports[0].pci.Driver = 0, true, driver }
	}
	unicast := func(f *facts, to string) {
		f.ports[1].nic.Addresses = []netip.Addr{netip.MustParseAddr("192.0.2.10")}
		stream := &sdp.Stream{Legs: []sdp.Leg{{Destination: netip.MustParseAddrPort(to + ":5004")}}}
		f.config.Flows = []config.Flow{{Stream: stream, Ports: []string{"blue"}}}
	}
	node := func(f *facts) *facts {
		f.config.NMOS = &config.NMOS{Listen: "192.0.2.100:3212", Allow: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}
		return f
	}
	for name, c := range map[string]struct {
		spoil func(*facts)
		// want is the check and level, then words of the message or fix. It is empty if nothing is wrong.
		want string
	}{
		"nothing":               {func(*facts) {}, ""},
		"no IOMMU":              {func(f *facts) { f.groups = 0 }, "iommu fail intel_iommu=on"},
		"no IOMMU, no config":   {func(f *facts) { f.groups, f.configured, f.locked.Unlimited = 0, false, true }, "iommu warn intel_iommu=on"},
		"no IOMMU, none needed": {func(f *facts) { f.groups, f.ports = 0, f.ports[1:] }, ""},
		"shared group":          {func(f *facts) { f.ports[0].mates[0].Driver = "ice" }, "iommu_group fail ingestd-bind vfio 0000:3a:00.0"},
		"crowded group": {func(f *facts) {
			f.ports[0].mates = []machine.PCIDevice{{Address: "a.1", Driver: "i40e"}, {Address: "a.2", Driver: "vfio-pci"}, {Address: "a.3", Driver: "i40e"}}
		}, "iommu_group fail vfio a.1 && ingestd-bind vfio a.3"},
		"a disk in the group":   {func(f *facts) { f.ports[0].mates[0] = machine.PCIDevice{Address: "a", Driver: "nvme", NotNIC: true} }, "iommu_group fail a (nvme)move the NIC"},
		"no package":            {func(f *facts) { f.ports[0].driverLack = &machine.Lack{Cause: "no ice", Fix: "install"} }, "driver fail red: no ice"},
		"no pages on its node":  {func(f *facts) { f.ports[0].nodePages.Free = 0 }, "hugepages fail echo 32 > /sys/devices/system/node/node1/"},
		"few pages on its node": {func(f *facts) { f.ports[0].nodePages.Free = gib / 32 }, "hugepages warn node 1"},
		"our own pages":         {func(f *facts) { f.ports[0].nodePages.Free, f.running = 0, true }, "hugepages warn node 1"},
		"unknown node":          {func(f *facts) { f.ports[0].nodePages = machine.NodePages{} }, ""},
		"AF_PACKET locks": {func(f *facts) {
			f.ports, f.locked.Limit = f.ports[1:], 64<<10
			f.ports[0].Driver = "af_packet"
		}, "locked_memory warn 64 MiB, and the locked memory limit (RLIMIT_MEMLOCK) is 64 KiB"},
		"kernel NIC as device":   {func(f *facts) { f.config.Ports = []config.Port{{Device: "eth2"}} }, "config fail interface: eth2"},
		"doubtful SDP":           {func(f *facts) { f.notes = []note{{"cam", "cam.sdp", "encrypted"}} }, "config warn encrypted"},
		"unicast to the kernel":  {func(f *facts) { unicast(f, "192.0.2.10") }, ""},
		"unicast elsewhere":      {func(f *facts) { unicast(f, "192.0.2.11") }, "config warn no address of eth2"},
		"closed runtime_dir":     {func(f *facts) { f.config.RuntimeDir, f.runtimeDir.Writable = "/run", false }, "runtime_dir fail cannot write"},
		"the unit's runtime_dir": {func(f *facts) { f.runtimeDir.Writable = false }, "runtime_dir warn unit"},
		"a node":                 {func(f *facts) { node(f) }, ""},
		"a node elsewhere":       {func(f *facts) { node(f).addresses = nil }, "nmos fail no such address"},
		"a node for all":         {func(f *facts) { node(f).config.NMOS.Allow[0] = netip.MustParsePrefix("0.0.0.0/0") }, "nmos warn every host"},
		"no key":                 {func(f *facts) { node(f).tlsErr = fs.ErrPermission }, "nmos fail PEM"},
		"closed state_dir":       {func(f *facts) { f.stateDir.Writable = false }, "state_dir warn cannot write"},
		"no room for the id":     {func(f *facts) { node(f).stateDir.Writable = false }, "state_dir fail cannot write"},
		"the unit's state_dir":   {func(f *facts) { node(f).stateDir.Writable, f.config.StateDir = false, config.DefaultStateDir }, "state_dir warn unit"},
		"another's state":        {func(f *facts) { f.storedErr = switchboard.ErrForeign }, "state_dir warn another ingestd"},
		"state on tmpfs":         {func(f *facts) { f.stateDir.Tmpfs = true }, "state_dir warn reboot"},
		"no room for audio":      {func(f *facts) { f.config.HugepageDir, f.newOthers = "/huge", 5*gib }, "domain fail 5120.0 MiB"},
		"closed group":           {func(f *facts) { f.ports[0].groupErr = fs.ErrPermission }, "iommu_group fail /dev/vfio/7"},
		"kernel driver":          {func(f *facts) { f.ports[0].pci.Driver = "ice" }, "driver fail ingestd-bind vfio " + address},
		"uio":                    {func(f *facts) { f.ports[0].pci.Driver = "igb_uio" }, "driver fail physical addresses"},
		"no device":              {func(f *facts) { f.ports[0].pci = machine.PCIDevice{Address: address} }, "driver fail lspci"},
		"mlx5":                   {mellanox("mlx5_core"), ""},
		"mlx5 on vfio-pci":       {mellanox("vfio-pci"), "driver fail ingestd-bind kernel " + address},
		"no interface":           {func(f *facts) { f.ports[1].nic.Exists = false }, "driver fail no interface eth2"},
		"interface down":         {func(f *facts) { f.ports[1].nic.Up = false }, "driver warn ip link set eth2 up"},
		"MTU":                    {func(f *facts) { f.ports[1].MTU = 9000 }, "driver fail mtu 9000"},
		"slow link":              {func(f *facts) { f.ports[1].bitRate = 11e9 }, "driver warn 11.0 Gb/s"},
		"no capability":          {func(f *facts) { f.mayReadInterfaces = false }, "driver warn CAP_NET_RAW"},
		"locked memory":          {func(f *facts) { f.locked.Limit = gib }, "locked_memory warn 1344 MiB"},
		"locked memory, RDMA": {func(f *facts) {
			f.ports, f.locked.Limit, f.config.Flows = []port{{node: -1}}, gib, []config.Flow{{Replicate: []config.Replica{{Provider: "verbs"}}}}
		}, "locked_memory warn ulimit"},
		"nothing to lock":       {func(f *facts) { f.ports, f.locked.Limit = []port{{node: -1}}, 0 }, ""},
		"fragmented":            {func(f *facts) { f.blockFree = gib / 2 }, "hugepages warn 256 pages"},
		"fragmented, required":  {func(f *facts) { f.blockFree, f.mustBeHuge = gib/2, gib }, "hugepages fail compact_memory"},
		"old kernel":            {func(f *facts) { f.tmpfsHuge = false }, "hugepages warn Linux 6.1"},
		"none for mbufs":        {func(f *facts) { f.reservedHuge = 0 }, "hugepages warn nr_hugepages by 128"},
		"hugetlbfs":             {func(f *facts) { f.config.HugepageDir, f.domainDir.Free = "/huge", 4096 }, ""},
		"hugetlbfs short":       {func(f *facts) { f.config.HugepageDir, f.hugetlbFree = "/huge", gib/2 }, "hugepages warn nr_hugepages by 256"},
		"not hugetlbfs":         {func(f *facts) { f.config.HugepageDir = "/huge/missing" }, "hugepages fail mount"},
		"full domain":           {func(f *facts) { f.domainDir.Free = gib / 2 }, "domain fail 512.0 MiB free"},
		"full of our own rings": {func(f *facts) { f.domainDir.Free, f.newRings = 0, 0 }, ""},
		"little memory":         {func(f *facts) { f.memory = gib / 2 }, "domain fail memory"},
		"closed domain":         {func(f *facts) { f.domainDir.Writable = false }, "domain fail cannot write"},
		"domain on disk":        {func(f *facts) { f.config.HugepageDir, f.domainDir.Tmpfs = "/huge", false }, "domain fail not on tmpfs"},
		"no TAI offset":         {func(f *facts) { f.clock.TAIOffset = 0 }, "tai_offset warn 37 s"},
		"free clock":            {func(f *facts) { f.clock.Synchronised = false }, "clock_sync warn ptp4l"},
		"no ptp section":        {func(f *facts) { f.daemon.Ports[0].PTP = nil }, "ptp warn domain: 127"},
		"no daemon to watch":    {func(f *facts) { f.daemon, f.config.PTP = nil, new(config.PTP) }, "ptp warn once the daemon runs"},
		"a stuck daemon":        {func(f *facts) { f.daemonAge = time.Minute }, "ptp warn 1m0s old"},
		"no grandmaster yet":    {func(f *facts) { f.daemon.Ports[0].PTP.State = status.PTPNone }, "ptp warn yet to hear"},
		"a lost grandmaster": {func(f *facts) {
			f.daemon.Ports[0].PTP.State = status.PTPNone
			f.daemon.Alarms = []status.Alarm{{Code: "reload_rejected"}, {Code: status.AlarmPTPLost, Message: "It is gone."}}
		}, "ptp warn It is gone."},
		"another reference": {func(f *facts) { f.daemon.Flows = []status.Flow{{Clock: status.Clock{ReferenceMatches: new(false)}}} }, "ptp warn SDP"},
		"no TAP":            {func(f *facts) { f.ports[0].PTPTap, f.ports[0].tapErr = "ptp0", fs.ErrNotExist }, "ptp_tap warn ingestd-tap@ptp0"},
		"far port":          {func(f *facts) { f.ports[0].node = 0 }, "numa warn node 0"},
		"no such core":      {func(f *facts) { f.cores[0].absent = errors.New("no core 2") }, "cores fail no core 2"},
		"shared core":       {func(f *facts) { f.cores[1].isolated = false }, "cores warn isolcpus=3"},
		"two threads":       {func(f *facts) { f.cores[1].siblings = "2,34" }, "cores warn 2 and 3"},
		"no vectors":        {func(f *facts) { f.kernel = "go" }, "kernel warn AVX2"},
		"127 flows":         {func(f *facts) { f.flows = 127 }, "budget warn 127 flows"},
		"128 flows":         {func(f *facts) { f.flows = 128 }, "budget fail 128 flows"},
	} {
		f := sound()
		c.spoil(f)
		faults := slices.DeleteFunc(f.judge(), func(f Finding) bool { return f.Level == OK })
		if want := strings.SplitN(c.want, " ", 3); len(faults) != min(len(c.want), 1) {
			t.Errorf("%s: got %v, want %q", name, faults, c.want)
		} else if c.want != "" {
			if got := faults[0]; got.Check != want[0] || got.Level != want[1] || got.Fix == "" || !strings.Contains(got.Message+got.Fix, want[2]) {
				t.Errorf("%s: got %v, want %q", name, got, c.want)
			}
		}
	}
}

func TestAnAbsentDeviceDoesNotExcuseTheIOMMU(t *testing.T) {
	f := sound()
	f.groups = 0
	f.ports[0].pci = machine.PCIDevice{Address: address}
	if got := f.iommu(); got[0].Level != Warn || !strings.Contains(got[0].Fix, "intel_iommu=on") {
		t.Errorf("got %v", got)
	}
}

func TestTheCommandOnThisHost(t *testing.T) {
	dir, ingestd := testkit.Domain(t), testkit.Binary(t)
	testkit.Run(t, "cp", testkit.Root()+"/deploy/examples/cam1.sdp", dir)
	testkit.Write(t, dir, "file", "")
	const usual = "ports: [{name: red, device: net_null0}]\ndomain: mxl"
	for settings, want := range map[string][]string{
		usual:                             nil,
		usual + "\nruntime_dir: file/run": {"runtime_dir"},
		strings.Replace(usual, "net_null0", "eth2", 1):                                                {"config"},
		strings.Replace(usual, "net_null0", "net_nul0", 1):                                            {"driver"},
		strings.Replace(usual, "net_null0", "'net_pcap0,rx_pcap=absent'", 1):                          {"driver"},
		usual + "\ncores: [1023]":                                                                     {"cores"},
		usual + "\nhugepage_dir: .":                                                                   {"hugepages"},
		strings.Replace(usual, "mxl", "file/mxl", 1):                                                  {"domain"},
		"ports: [{name: red, device: 'ffff:ff:1f.7'}, {name: blue, interface: absent0}]\ndomain: mxl": {"driver", "driver"},
	} {
		path := testkit.Write(t, dir, "c.yaml", settings+"\nflows: [{name: cam1, sdp: cam1.sdp, ports: [red], grains: 8}]")
		r := testkit.Try(t, ingestd, "doctor", "--json", "--config", path)
		var report struct{ Findings []Finding }
		if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil {
			t.Fatalf("%s: %+v", settings, r)
		}
		var failed []string
		for _, f := range report.Findings {
			if f.Level == Fail {
				failed = append(failed, f.Check)
			}
		}
		if !slices.Equal(failed, want) || r.Code != min(len(want), 1) || !strings.Contains(fmt.Sprint(report), "take 1 of 128 memseg lists") {
			t.Errorf("%s: want %q to fail, got %+v", settings, want, r)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 3 {
		t.Errorf("the doctor made files: %v", entries)
	}
	if r := testkit.Try(t, ingestd, "doctor", "--config", dir+"/file"); r.Code != 2 {
		t.Errorf("a wrong config: %+v", r)
	}
	if out := testkit.Run(t, ingestd, "doctor"); !strings.Contains(out, "tai_offset") {
		t.Errorf("without a config: %s", out)
	}
}

func TestThirtySevenCamerasFitAndADamagedStateFails(t *testing.T) {
	dir := t.TempDir()
	text := "domain: " + testkit.Domain(t) + "\nstate_dir: .\nports: [{name: red, device: net_null0}]\nflows:\n"
	for camera := range 37 {
		text += fmt.Sprintf("- {name: cam%d, format: 96x8p25}\n- {name: anc%[1]d, media: data, format: 96x8p25}\n", camera)
		for pair := range 4 {
			text += fmt.Sprintf("- {name: sound%d-%d, media: audio, format: 48000/2}\n", camera, pair)
		}
	}
	testkit.Write(t, dir, "state.json", `{"version": 2}`)
	findings, err := Examine(testkit.Write(t, dir, "c.yaml", text))
	testkit.Must(t, err)
	for _, want := range []string{"budget ok the video flows take 37 of 128", "the 185 of audio and data take none", "state_dir fail", "format version 2"} {
		if !strings.Contains(fmt.Sprint(findings), want) {
			t.Errorf("no %q in %v", want, findings)
		}
	}
}
