#!/usr/bin/env bash
# Unpacks Debian's kernel, and the modules that the guest needs, into ./kernel.
# apt gets package lists of its own here, because the host's may be missing or stale.
set -euo pipefail
PATH=$PATH:/usr/sbin

mkdir -p lists/partial cache kernel
apt=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o Acquire::Languages=none)
apt-get "${apt[@]}" -qq update
package=$(apt-cache "${apt[@]}" depends linux-image-amd64 | awk '/Depends: linux-image/ {print $2}')
apt-get "${apt[@]}" -qq download "$package"

dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x -C kernel --wildcards \
	'./boot/vmlinuz-*' '*/modules.order' '*/modules.builtin*' \
	'*/drivers/virtio' '*/drivers/vfio' '*/drivers/uio' '*/virt/lib' \
	'*/fs/9p' '*/net/9p' '*/fs/netfs' '*/fs/fscache' '*/virtio_net.ko*' '*failover.ko*' \
	'*/tun.ko*' '*/bridge.ko*' '*/stp.ko*' '*/llc.ko*' '*/net/sched' \
	'*/infiniband/core' '*/rdma_rxe.ko*' '*/configfs.ko*' '*udp_tunnel.ko*' '*/crc32_generic.ko*' '*/dummy.ko*' \
	'*/igb.ko*' '*/dca.ko*' '*/i2c-algo-bit.ko*' '*/igbvf.ko*' '*/8021q.ko*' '*/net/802'
mv kernel/boot/vmlinuz-* kernel/vmlinuz
depmod -b kernel "${package#linux-image-}"
