#!/bin/bash
set -euo pipefail
shopt -s nullglob
umask 022

usage() {
    cat <<END
Install edgetrack as a service on Raspberry Pi OS, or upgrade it. Settings are kept.

  sudo systemd/install.sh [NAME] [--wheel FILE]
  sudo systemd/install.sh --uninstall | --purge

  NAME          add the service edgetrack@NAME (the first is called "camera" by default)
  --wheel FILE  install this wheel, and compile nothing
  --uninstall   remove the program, but keep settings, keys and saved targets
  --purge       remove those too
END
}

clone=$(realpath "$(dirname "$0")/..")
releases=/opt/edgetrack
settings=/etc/edgetrack
state=/var/lib/edgetrack
unit=/etc/systemd/system/edgetrack@.service
python=/usr/bin/python3

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

install_packages() {
    local required=(python3-venv python3-numpy python3-zmq libsrt1.5-gnutls) missing=() package
    [[ $wheel ]] || required+=(gcc libc6-dev python3-dev)
    if grep -qs 'Raspberry Pi' /proc/device-tree/model; then
        required+=(python3-picamera2)
    fi
    for package in "${required[@]}"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>&1) == installed ]] ||
            missing+=("$package")
    done
    if ((${#missing[@]})); then
        echo "Installing ${missing[*]}"
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
    fi
}

# Into a directory of its own, so that a failed upgrade leaves the running release as it was.
build_release() {
    mkdir -p $releases
    release=$(mktemp -d $releases/release-XXXXXX)
    build_directory=$(mktemp -d -p /var/tmp) # /tmp may be in a Pi Zero's small memory
    trap 'rm -rf "$build_directory" "$release"' EXIT
    chmod 755 "$release"
    $python -I -m venv --system-site-packages "$release"

    # picamera2 works only with the system's NumPy, and later OpenCVs would replace NumPy 1.
    local numpy package=$wheel
    numpy=$($python -I -c 'import numpy; print(numpy.__version__)')
    local pins=("numpy==$numpy")
    [[ $numpy != 1.* ]] || pins+=(opencv-python-headless==4.10.0.84)

    if [[ ! $wheel ]]; then
        echo "Compiling edgetrack, which takes some minutes on a Pi"
        package=$build_directory/source # a copy, or root's build files would litter the clone
        mkdir "$package"
        cp -r "$clone"/{edgetrack,pyproject.toml,setup.py,MANIFEST.in,README.md} "$package"
        find "$package" -name '*.so' -delete
    fi
    TMPDIR=$build_directory "$release/bin/python" -I -m pip install --quiet --no-warn-conflicts \
        --only-binary=av,fastcrc,lxml,msgspec,opencv-python-headless "${pins[@]}" "${package}[mavlink,metrics,mqtt,ui]"
    "$release/bin/python" -I -c 'import edgetrack.cli.run'
    trap 'rm -rf "$build_directory"' EXIT
}

add_camera() {
    local file=$settings/$1.toml port=5555 source=/dev/video0
    local usb=(/dev/v4l/by-id/*-video-index0)
    if [[ ! -e $file ]]; then
        while grep -rqs ":$port\"" $settings; do ((port += 2)); done
        [[ ! -d /usr/lib/python3/dist-packages/picamera2 ]] || source=picamera
        for device in "${usb[@]}"; do
            grep -rqsF "$device" $settings || source=$device
        done
        # It may later contain a password, so only root and the service can read it.
        sed -e "s|^camera = .*|camera = \"$1\"|; s|^source = .*|source = \"$source\"|" \
            -e "/^publish/s|5555|$port|; /^control/s|5556|$((port + 1))|" \
            -e "s|NAME|$1|g" "$clone/systemd/camera.toml" |
            install -m 640 -g edgetrack /dev/stdin "$file"
        echo "Wrote $file, with source = \"$source\""
    fi
    systemctl --quiet enable "edgetrack@$1"
}

enabled_services() {
    local link
    for link in /etc/systemd/system/*.wants/edgetrack@*.service; do basename "$link"; done
}

install_service() {
    [[ $(getconf LONG_BIT) == 64 ]] || fail "edgetrack needs the 64-bit Raspberry Pi OS"
    install_packages
    $python -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "edgetrack needs Python 3.11 or later, as in Bookworm and Trixie"
    build_release

    getent passwd edgetrack >/dev/null ||
        useradd --system --user-group --home-dir $state --shell /usr/sbin/nologin edgetrack
    usermod --append --groups video edgetrack
    install -d -m 750 -o edgetrack -g edgetrack $state
    install -d -m 2750 -g edgetrack $settings
    local upgrade=no cameras=("$settings"/*.toml) file services service old
    [[ ! -e $unit ]] || upgrade=yes
    install -m 644 "$clone"/systemd/edgetrack*@.service /etc/systemd/system
    ln -sfn "$release" $releases/current
    ln -sf $releases/current/bin/edgetrack /usr/local/bin/edgetrack
    systemctl daemon-reload

    if [[ $upgrade == no ]]; then
        for file in "${cameras[@]}"; do add_camera "$(basename "$file" .toml)"; done
    fi
    if [[ $name ]] || ((${#cameras[@]} == 0)); then
        add_camera "${name:-camera}"
    fi
    mapfile -t services < <(enabled_services)
    local broken=()
    for service in "${services[@]}"; do systemctl stop "$service"; done
    systemctl try-restart 'edgetrack*@*' || broken+=("a service that was started by hand")
    for service in "${services[@]}"; do systemctl start "$service" || broken+=("$service"); done
    for old in "$releases"/release-*; do [[ $old == "$release" ]] || rm -rf "$old"; done
    ((${#broken[@]} == 0)) || fail "installed, but ${broken[*]} did not start: sudo edgetrack doctor"
    echo "Running: ${services[*]}. Check with: sudo edgetrack doctor"
}

uninstall_service() {
    systemctl stop 'edgetrack*@*'
    systemctl reset-failed 'edgetrack*@*'
    rm -rf $releases /usr/local/bin/edgetrack /etc/systemd/system/{,*.wants/}edgetrack*@*.service
    systemctl daemon-reload
    if [[ $action == --purge ]]; then
        rm -rf $settings $state
        if getent passwd edgetrack >/dev/null; then userdel edgetrack; fi
        if getent group edgetrack >/dev/null; then groupdel edgetrack; fi
        echo "Removed edgetrack with its settings, keys and saved targets."
    else
        echo "Removed edgetrack. $settings and $state are kept; --purge removes them."
    fi
}

action=install name='' wheel=''
while (($#)); do
    case $1 in
    -h | --help) usage && exit ;;
    --uninstall | --purge) action=$1 ;;
    --wheel)
        [[ -f ${2-} ]] || fail "--wheel needs a wheel file, and '${2-}' is none"
        wheel=$(realpath "$2")
        shift
        ;;
    -*) fail "unknown option $1; see --help" ;;
    *)
        [[ ! $name && $1 =~ ^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$ ]] ||
            fail "give one NAME, of letters, digits, - and _"
        name=$1
        ;;
    esac
    shift
done
[[ $action == install || ! $name ]] ||
    fail "$action removes every camera; to stop one: systemctl disable --now edgetrack@$name"
((EUID == 0)) || fail "run this with sudo"
if [[ $action == install ]]; then install_service; else uninstall_service; fi
