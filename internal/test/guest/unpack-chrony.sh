#!/usr/bin/env bash
# Unpacks Debian's chrony into ./chrony. Installing it would start it, and it must steer no clock but the guest's.
set -euo pipefail

mkdir -p lists/partial cache
apt=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o Acquire::Languages=none)
apt-get "${apt[@]}" -qq update
apt-get "${apt[@]}" -qq download chrony
dpkg-deb -x chrony_*.deb chrony
