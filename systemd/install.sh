#!/usr/bin/env bash
# Installs or upgrades a station. Each version gets an environment of its own, and the running one
# is not touched until the new one has installed and has accepted the site file.
set -euo pipefail
umask 022

usage="usage: install.sh [--root DIR] [SOURCE]

  SOURCE      a checkout, or a folder made by wheels.py (default: the one that holds this script)
  --root DIR  rehearse under DIR, starting nothing
  PYTHON      in the environment: the Python to use (default: python3)"

say() { echo "$*" >&2; }
fail() { say "install.sh: $*"; exit 1; }

root="" source=$(dirname "$0")
while (($#)); do
    case $1 in
        --root) root=$(realpath -m "${2:?--root needs a folder}"); shift ;;
        -h | --help) echo "$usage"; exit ;;
        -*) say "$usage"; exit 2 ;;
        *) source=$1 ;;
    esac
    shift
done

python=${PYTHON:-python3}
# A rehearsal starts nothing, unless SYSTEMCTL names a stand-in.
if [[ $root ]]; then systemctl=${SYSTEMCTL:-true}; else systemctl=systemctl; fi
opt=$root/opt/slopewatch
etc=$root/etc/slopewatch
state=$root/var/lib/slopewatch
site=$etc/site.yaml
release="" scratch=""

clean_up() {
    if [[ $release && ! $release -ef $opt/current ]]; then rm -rf "$release"; fi
    if [[ $scratch ]]; then rm -rf "$scratch"; fi
}

find_wheels() {
    if [[ -f $source/wheels.py ]]; then source=$source/..; fi
    if [[ -f $source/systemd/wheels.py ]]; then
        say "Fetching the locked dependencies."
        scratch=$(mktemp -d)
        "$python" "$source/systemd/wheels.py" "$scratch" --arch "$(uname -m)" \
            --python "$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')" \
            >/dev/null || fail "a checkout needs pip and a network; nothing was changed"
        source=$scratch
    fi
    wheel=("$source"/slopewatch-*.whl)
    [[ ${#wheel[@]} == 1 && -f ${wheel[0]} && -f $source/requirements.lock ]] ||
        fail "$source is neither a checkout nor a folder made by wheels.py"
}

build_release() {
    say "Installing $(basename "${wheel[0]}")."
    release=$(mktemp -d "$opt/releases/$(date -u +%Y%m%d-%H%M%S)-XXX")
    chmod 755 "$release"
    # pip runs from its own wheel, since Debian's Python comes without it.
    local pip=("$source"/pip-*.whl)
    "$python" -m venv --without-pip "$release"
    PIP_CONFIG_FILE=/dev/null "$release/bin/python" "${pip[0]}/pip" --isolated install --quiet \
        --disable-pip-version-check --no-cache-dir --no-compile --no-index --find-links "$source" \
        --constraint "$source/requirements.lock" "${wheel[0]}" ||
        fail "the wheels do not install on $(uname -m) with $("$python" -V); nothing was changed"
    cp "$source/slopewatch.service" "$release/"
    # This also compiles what the service needs, which it could not write for itself.
    "$release/bin/python" -I -c 'from slopewatch.commands import act, doctor, off, run, status' ||
        fail "the new version does not load; nothing was changed"
}

check_site() {
    "$release/bin/slopewatch" check "$site" >/dev/null ||
        fail "the new version refuses the site file; nothing was changed"
    "$release/bin/python" -I -m agent.doctor.service "$site" "$root/" || fail "nothing was changed"
}

prepare_system() {
    install -D -m 644 "$source/slopewatch.sysusers" "$root/etc/sysusers.d/slopewatch.conf"
    systemd-sysusers --root="$root/" "$root/etc/sysusers.d/slopewatch.conf"
    local owner rules=$root/etc/udev/rules.d/70-slopewatch.rules
    owner=$(awk -F: '$1 == "slopewatch" { print $3 ":" $4 }' "$root/etc/passwd")
    mkdir -p "$etc" "$state" "$root/usr/local/bin"
    [[ -e $site ]] || "$release/bin/slopewatch" init >"$site"
    # The default `data_dir` is beside the site file, where the service cannot write.
    [[ -L $etc/site-data ]] || ln -sT ../../var/lib/slopewatch "$etc/site-data"
    if ((EUID == 0)); then
        chown "$owner" "$state"
        chgrp -hR "${owner#*:}" "$etc"
    fi
    chmod 750 "$state"
    chmod -R g+rX "$etc"
    chmod 2750 "$etc" # files put here later get the station's group
    [[ -e $rules ]] || install -D -m 644 "$source/70-slopewatch.rules" "$rules"
    if [[ ! $root ]]; then
        { udevadm control --reload && udevadm trigger -s tty -s gpio; } ||
            say "The udev rules take effect at the next boot."
    fi
}

# By renames, so that a power cut leaves one whole version or the other.
switch_to() {
    local unit=$root/etc/systemd/system/slopewatch.service
    install -D -m 644 "$1/slopewatch.service" "$unit.new"
    ln -sfnr "$1" "$opt/next"
    sync -f "$1" "$unit.new"
    mv -T "$unit.new" "$unit"
    mv -T "$opt/next" "$opt/current"
    ln -sfn ../../../opt/slopewatch/current/bin/slopewatch "$root/usr/local/bin/slopewatch"
    systemctl --quiet --root="$root/" enable slopewatch.service
    sync -f "$opt"
    "$systemctl" daemon-reload
}

# A version that starts and then dies is restarted by systemd, so its process id is watched.
restart() {
    "$systemctl" restart slopewatch.service || return
    local first
    first=$("$systemctl" show --value -p MainPID slopewatch.service)
    sleep "${SETTLE_S:-10}"
    [[ $first != 0 && $first == "$("$systemctl" show --value -p MainPID slopewatch.service)" ]]
}

[[ $root || $EUID == 0 ]] || fail "run it with sudo"
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "Python 3.11 or later is needed; set PYTHON to one"
trap clean_up EXIT
find_wheels
mkdir -p "$opt/releases"
exec 9<"$opt"
flock -n 9 || fail "another installation is under way"
previous=$(readlink -e "$opt/current" || true)
build_release
if [[ -e $site ]]; then check_site; fi
prepare_system

trap '' HUP INT PIPE # a dropped connection must not stop it between the switch and the way back
was=$("$systemctl" is-active slopewatch.service || true)
switch_to "$release"
if [[ $was == activ* || $was == reloading ]]; then
    if ! restart; then
        [[ $previous ]] || fail "the station did not start; see journalctl -u slopewatch"
        switch_to "$previous"
        "$systemctl" restart slopewatch.service ||
            fail "NEITHER VERSION STARTS, so there is no warning; see journalctl -u slopewatch"
        fail "the new version did not run, so the old one is back; see journalctl -u slopewatch"
    fi
    next="The station is running on it."
else
    next="The station is not running yet. Next:
  sudoedit $site
  sudo slopewatch doctor $site
  sudo systemctl start slopewatch"
fi
for old in "$opt"/releases/*; do
    [[ $old -ef $release || $old -ef $previous ]] || rm -rf "$old"
done
echo "Installed $("$release/bin/slopewatch" --version). $next"
