#!/bin/busybox sh
# In place of init.sh: unpacks /share/root.tar, and makes its systemd process 1. A unit there runs the jobs.
set -e
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /new
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
modprobe -a 9p 9pnet_virtio virtio_pci
mount -t tmpfs -o mode=755,size=600m root /new
mkdir /new/share
mount -t 9p -o trans=virtio,msize=512000 share /new/share

# The host puts the root there once it has an answer.
exec 3<>/dev/ttyS1
stty raw -echo <&3
echo 0 >&3
read -r -t 300 _ <&3
# tar's own small reads are slow over 9p.
dd if=/new/share/root.tar bs=500k status=none | tar -x -C /new
cp -r /lib/modules /new/usr/lib/
touch /new/etc/.updated /new/var/.updated # spares the rebuilding of caches
echo 0 >&3
exec 3>&-

cat >/new/jobs <<'END'
exec 3<>/dev/ttyS1
stty raw -echo <&3
echo 0 >&3
while read -r -t 300 _ <&3; do
	sh -e /share/job </dev/null >/share/stdout 2>/share/stderr 3>&-
	echo $? >&3
done
systemctl poweroff -ff
END
cat >/new/etc/systemd/system/jobs.service <<'END'
[Unit]
Description=Run the jobs of the host
[Service]
ExecStart=/bin/bash /jobs
END
umount /proc /sys
mount --move /dev /new/dev
exec switch_root /new /lib/systemd/systemd --unit=jobs.service
