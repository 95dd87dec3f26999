#!/bin/bash
# Build a Debian Trixie with a kernel, systemd, libcamera and picamera2, and print where it is.
set -euo pipefail
root=${XDG_CACHE_HOME:-$HOME/.cache}/edgetrack/vm-root

if [[ ! -e $root/initrd ]]; then
    packages=(
        linux-image-amd64 tiny-initramfs systemd-sysv udev kmod dbus passwd sudo v4l-utils
        python3-venv python3-dev gcc libc6-dev python3-numpy python3-zmq python3-pytest
        python3-libcamera libcamera-ipa python3-prctl python3-pil python3-piexif
    )
    rm -rf --one-file-system "$root"
    mkdir -p "$root"
    mmdebstrap --quiet --variant=apt --include="${packages[*]}" trixie "$root"

    # The machine has no network, and Debian has no picamera2.
    for_trixie=(--quiet --python-version 3.13 --only-binary=:all:)
    python3 -m pip install "${for_trixie[@]}" --no-deps --no-compile \
        --target "$root/usr/local/lib/python3.13/dist-packages" \
        picamera2==0.3.38 simplejpeg videodev2
    python3 -m pip download "${for_trixie[@]}" --dest "$root/wheels" \
        av cython setuptools tqdm prometheus-client aiohttp \
        msgspec pyyaml tomli-w paho-mqtt pymavlink pyserial
    python3 -m pip download "${for_trixie[@]}" --dest "$root/wheels" --no-deps opencv-python-headless
    printf '[global]\nno-index = true\nfind-links = /wheels\n' >"$root/etc/pip.conf"
    chroot "$root" python3 -m compileall -q /usr/local/lib

    chroot "$root" mktirfs -o /initrd -m no -M no \
        --include-modules=virtio_pci,virtio_blk,crc32c_generic,ext4 "$(ls "$root/lib/modules")"
fi >&2
echo "$root"
