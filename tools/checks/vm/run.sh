#!/bin/bash
# Run guest/test_service.py in an emulated PC: the install script, then the real unit under real
# systemd, on V4L2's vivid driver and on picamera2 with libcamera's virtual camera.
#
#     sudo tools/checks/vm/run.sh
#
# Needs an x86-64 Debian with: apt install mmdebstrap qemu-system-x86 e2fsprogs python3-pip
set -euo pipefail
cd "$(dirname "$0")/../../.."
root=$(tools/checks/vm/root.sh)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

rm -rf "$root/clone"
mkdir "$root/clone"
git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$root/clone"
cp -r tools/checks/vm/guest/files/. "$root"
packages=$root/usr/local/lib/python3.13/dist-packages
cp tools/checks/vm/guest/virtual_camera.py "$packages"
grep -q virtual_camera "$packages/picamera2/__init__.py" ||
    echo 'import virtual_camera' >>"$packages/picamera2/__init__.py"
# Stubs for what picamera2 imports to show previews and to write DNG files.
mkdir -p "$packages/pidng"
echo 'PixelFormats = type("Any", (), {"__getattr__": lambda *_: None})()' >"$packages/kms.py"
echo 'Picamera2Camera = PICAM2DNG = None' | tee "$packages"/pidng/{camdefs,core}.py >/dev/null

# Compiling is twenty times faster on the host than in the guest.
env -i PATH=/usr/sbin:/usr/bin chroot "$root" sh -ec 'python3 -m venv /builder
    /builder/bin/pip wheel --quiet --no-deps --wheel-dir /clone/dist /clone'
mke2fs -q -t ext4 -d "$root" "$work/disk" 4G

# With -icount the guest's clock counts its instructions, so host load causes no timeouts.
qemu-system-x86_64 -accel tcg -icount shift=0 -cpu Nehalem -m 1024 -nic none \
    -display none -serial stdio -no-reboot \
    -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" \
    -kernel "$root/vmlinuz" -initrd "$root/initrd" \
    -append 'root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off systemd.unit=check.service' \
    </dev/null | tee "$work/console"
grep -q '^All checks passed' "$work/console"
