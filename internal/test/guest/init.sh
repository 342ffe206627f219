#!/bin/busybox sh
# Process 1 of the guest. It runs /share/job for each line on the second serial port, and answers with the exit status.
set -e
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin:/usr/sbin
mkdir -p /proc /sys /dev /etc /run /tmp /usr /share /huge /var
chmod 755 /
ln -s /run /var/run
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tracefs tracefs /sys/kernel/tracing
mount -t devtmpfs dev /dev
mkdir /dev/shm
mount -t tmpfs shm /dev/shm
mount -t tmpfs run /run
mount -t tmpfs tmp /tmp
mount -t hugetlbfs -o pagesize=2M huge /huge

modprobe -a 9p 9pnet_virtio vfio_iommu_type1 vfio-pci
for device in /sys/bus/pci/devices/*; do
	if [ "$(cat "$device/class")" = 0x020000 ]; then
		echo vfio-pci >"$device/driver_override"
		echo "${device##*/}" >/sys/bus/pci/drivers_probe
	fi
done
modprobe virtio_pci
mount -t 9p -o trans=virtio,msize=512000,ro,cache=loose usr /usr
mount -t 9p -o trans=virtio,msize=512000 share /share
ln -s /usr/lib/x86_64-linux-gnu /lib/
ln -s /usr/lib64 /lib64
cp /share/ingestd /bin/

# DPDK loads every driver that it finds, which is slow over 9p.
drivers=$(echo /usr/lib/x86_64-linux-gnu/dpdk/pmds-*)
mkdir /drivers
for name in bus_pci bus_vdev mempool_ring net_e1000 net_ring net_null net_tap net_virtio net_vmxnet3; do
	cp -d "$drivers/librte_$name".so* /drivers/
done
mount --bind /drivers "$drivers"

exec 3<>/dev/ttyS1
stty raw -echo <&3
echo 0 >&3
set +e
while read -r _ <&3; do
	sh -e /share/job </dev/null >/share/stdout 2>/share/stderr 3>&-
	echo $? >&3
done
poweroff -f
