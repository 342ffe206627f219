//go:build vfio

package guest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const roceAddress = "198.51.100.1"

// addSoftRoCE gives the guest an RDMA device, on a dummy interface.
func addSoftRoCE(t *testing.T, g *Guest) {
	testkit.Need(t, "rdma")
	g.Run(t, `modprobe -a crc32_generic dummy rdma_rxe ib_uverbs rdma_ucm
		ip link set lo up
		echo '127.0.0.1 localhost' >/etc/hosts # the verbs provider looks it up
		mount --bind /dev/null /proc/kallsyms # libfabric reads it at each start, which is slow here
		ip link add roce type dummy
		ip address add `+roceAddress+`/24 dev roce
		ip link set roce mtu 9000 up
		rdma link add rxe0 type rxe netdev roce
		# libfabric links a library that the host finds through /etc/alternatives.
		mkdir -p /etc/alternatives /etc/libibverbs.d
		for library in /usr/lib/libpsm1/*; do ln -sf $library /etc/alternatives/libpsm_infinipath.so.1; done
		echo 'driver rxe' >/etc/libibverbs.d/rxe.driver`)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(g.Try(t, "tail /tmp/*.log").Stdout)
		}
	})
}

// receiveOverVerbs starts a receiver. Its domain, description, log and pid are named after it.
func (p *plant) receiveOverVerbs(name, definition string) {
	p.t.Helper()
	p.Run(p.t, fmt.Sprintf(`ingestd fabric receive --provider verbs --domain /dev/shm/%[1]s --flow-def %[2]s --grains %[3]d \
			--listen %[4]s:0 --target-info /tmp/%[1]s.json >/tmp/%[1]s.log 2>&1 &
		echo $! >/tmp/%[1]s.pid
		until [ -e /tmp/%[1]s.json ]; do kill -0 $!; sleep 0.2; done`, name, definition, grains, roceAddress))
}

// expectOneRegistration asks the kernel, and not ingestd.
func (p *plant) expectOneRegistration(pidFile, flowDir string) {
	p.t.Helper()
	type region struct {
		Thread json.Number `json:"pid"`
		Length int         `json:"mrlen"`
	}
	var regions []region
	testkit.Must(p.t, json.Unmarshal([]byte(p.Run(p.t, "rdma -j resource show mr")), &regions))
	threads := strings.Fields(p.Run(p.t, "ls /proc/$(cat "+pidFile+")/task"))
	regions = slices.DeleteFunc(regions, func(r region) bool { return !slices.Contains(threads, r.Thread.String()) })
	ring := grains * p.number("stat -c %s "+flowDir+"/grains/data.0")
	if len(regions) != 1 || regions[0].Length != ring {
		p.t.Errorf("%s has the registrations %+v, want one of %d bytes", pidFile, regions, ring)
	}
}

func (p *plant) awaitCopies(complete uint64) {
	p.t.Helper()
	p.Await(p.t, "each target's copies", func(d *status.Document) bool {
		for _, target := range d.Flows[0].Replication.Targets {
			if target.State != status.TargetConnected || target.Grains.Complete < complete {
				return false
			}
		}
		return true
	})
}

func TestReplicationOverSoftRoCE(t *testing.T) {
	t.Parallel()
	const pictures = 3
	p := newPlant(t, Boot(t, Options{}))
	addSoftRoCE(t, p.Guest)
	camera := p.add("cam1", 0, on(p.Red))
	folder := "/" + p.start("").Flows[0].ID + ".mxl-flow"
	source, targets := Domain+folder, []string{"first", "second"}

	t.Log("two targets get each picture, bit for bit")
	for _, name := range targets {
		p.receiveOverVerbs(name, source+"/flow_def.json")
	}
	camera.options = []string{"replicate: [{target_info: /tmp/first.json, provider: verbs}, {target_info: /tmp/second.json, provider: verbs}]"}
	p.reload()
	p.awaitCopies(0)
	sent := p.send(pictures)
	p.expectExact(sent...)
	p.awaitCopies(pictures)
	for _, name := range targets {
		copied := "/dev/shm/" + name + folder
		for _, index := range sent {
			// The whole slot: its header too.
			p.Run(t, fmt.Sprintf("cmp %s/grains/data.%d %s/grains/data.%[2]d", source, index%grains, copied))
		}
		testkit.Eventually(t, "the target's head", func() bool {
			return uint64(p.number("od -An -tu8 -j200 -N8 "+copied+"/data")) >= sent[pictures-1]
		})
		p.expectOneRegistration("/tmp/"+name+".pid", copied)
		p.Run(t, "grep 'accepted the sender at "+roceAddress+"$' /tmp/"+name+".log")
	}
	p.expectOneRegistration("/tmp/pid", source)

	t.Log("a refusal arrives, although the format's name is long")
	p.Run(t, `sed 's/"numerator": 1,/"numerator": 60000,/; s/"denominator": 10/"denominator": 1001/; s/BT709/BT2020/' `+source+"/flow_def.json >/tmp/other.def")
	p.receiveOverVerbs("other", "/tmp/other.def")
	r := p.Try(t, "timeout 100 ingestd fabric send --provider verbs --domain "+Domain+" --flow cam1 --target-info /tmp/other.json")
	if r.Code != 1 || !strings.Contains(r.Stderr, `another format, "640x360p60000/1001 v210 BT2020`) {
		t.Errorf("the sender gave %+v", r)
	}
}
