#!/bin/bash
# Unpack an ARM64 Debian with the Python, NumPy and pyzmq that Raspberry Pi OS ships, and print
# where it is. Its usr/bin/python runs under emulation, and so does any Python that it starts.
#
#     tools/arm/root.sh bookworm|trixie
#
# Needs: apt install mmdebstrap qemu-user-static
set -euo pipefail
suite=$1
root=${XDG_CACHE_HOME:-$HOME/.cache}/edgetrack/arm64-$suite

if [[ ! -e $root/extracted ]]; then
    rm -rf "$root"
    mkdir -p "$root"
    mmdebstrap --quiet --variant=extract --arch=arm64 \
        --include=python3,python3-numpy,python3-zmq,libpython3-dev "$suite" "$root" >&2
    [[ -e $root/lib ]] || ln -s usr/lib "$root/lib"
    touch "$root/extracted"
fi
# QEMU looks here before the host's /proc, whose x86 entries crash ONNX Runtime's CPU detection.
mkdir -p "$root/proc"
for ((index = 0; index < $(nproc --all); index++)); do
    printf '%s\t: %s\n' processor $index Features 'fp asimd evtstrm crc32 cpuid' \
        'CPU implementer' 0x41 'CPU architecture' 8 'CPU variant' 0x0 'CPU part' 0xd08 'CPU revision' 3
    echo
done >"$root/proc/cpuinfo"
libraries=$root/usr/lib/aarch64-linux-gnu
# A Cortex-A72 is a Pi 4: an instruction that it lacks raises SIGILL.
cat >"$root/usr/bin/python" <<END
#!/bin/sh
exec "\${QEMU:-qemu-aarch64-static}" -cpu cortex-a72 -L "$root" -0 "\$0" \\
    -E LD_LIBRARY_PATH="$libraries/blas:$libraries/lapack" "$root/usr/bin/python3" "\$@"
END
chmod +x "$root/usr/bin/python"
echo "$root"
