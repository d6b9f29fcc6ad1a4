#!/bin/sh
# Installs or upgrades the agent from the unpacked bundle that holds this script.
# install.sh [--root DIR]    DIR stands for /, as when building a node's image.
set -eu

fail() {
    echo "install.sh: $*" >&2
    exit 2
}

case $#:${1:-} in
0:) root= ;;
2:--root) root=$(mkdir -p "$2" && cd "$2" && pwd) || fail "cannot use $2" ;;
*) fail "usage: install.sh [--root DIR]" ;;
esac
[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "run it as root"
bundle=$(cd "$(dirname "$0")" && pwd)
[ -f "$bundle/RELEASE" ] || fail "$bundle is not a bundle; deploy/offline/build.py makes one"
read -r release built_for <"$bundle/RELEASE"
current=$root/opt/testyard/current
target=$root/opt/testyard/$release
[ -L "$current" ] || [ ! -e "$current" ] || fail "$current is another installation; move it away"

umask 022
if [ ! -d "$target" ]; then
    rm -rf "$target.new"
    mkdir -p "$target.new"
    # Owned by whoever installs it: root runs these files.
    tar -C "$bundle" -cf - . | tar -C "$target.new" --no-same-owner --no-same-permissions -xf -
    if ! "$target.new/python/bin/python3" -I -c 'import testyard.cli, workers.agent'; then
        rm -rf "$target.new"
        fail "the bundle does not run here; it needs $built_for"
    fi
    mv "$target.new" "$target"
fi
ln -sfn "$release" "$current"

etc=$root/etc
mkdir -p "$etc/systemd/system" "$etc/sysusers.d" "$etc/tmpfiles.d" "$etc/testyard"
cp "$target/systemd/testyard-agent.service" "$etc/systemd/system/"
cp "$target/systemd/sysusers.conf" "$etc/sysusers.d/testyard.conf"
cp "$target/systemd/tmpfiles.conf" "$etc/tmpfiles.d/testyard.conf"
umask 077
[ -e "$etc/testyard/agent.env" ] || cp "$target/systemd/agent.env" "$etc/testyard/"
: >>"$etc/testyard/node.toml"
: >>"$etc/testyard/enrolment-token"

if [ -z "$root" ] && [ -d /run/systemd/system ]; then
    # Older systems have no systemd-sysusers.
    id testyard-job >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir /var/lib/testyard-job --shell /bin/false testyard-job
    systemd-tmpfiles --create /etc/tmpfiles.d/testyard.conf
    systemctl daemon-reload
fi
cat <<TEXT
Installed $current/bin/testyard.
A new node: fill in $etc/testyard/agent.env and $etc/testyard/enrolment-token, then
    systemctl enable --now testyard-agent
An upgrade: drain the node, then
    systemctl restart testyard-agent
TEXT
