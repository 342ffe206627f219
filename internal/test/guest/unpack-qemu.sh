#!/usr/bin/env bash
# Unpacks the QEMU of Debian's backports into ./qemu. It runs on the libraries of the QEMU that is installed.
# The backports come from the mirror that the host uses for its own release.
set -euo pipefail

mkdir -p lists/partial cache parts qemu
apt=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o Acquire::Languages=none)
release=$(. /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get "${apt[@]}" indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" 'Component: main' | sed -n 1p)
echo "deb ${mirror:?apt has no source for $release} $release-backports main" >sources.list

apt+=(-o "Dir::Etc::SourceList=$PWD/sources.list" -o "Dir::Etc::SourceParts=$PWD/parts")
apt-get "${apt[@]}" -qq update
apt-get "${apt[@]}" -qq -t "$release-backports" download qemu-system-x86 qemu-system-data seabios
for package in *.deb; do
	dpkg-deb -x "$package" qemu
done
