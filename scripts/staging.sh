# shellcheck shell=bash
# Runs the cases under tests/real. Source it with the script's arguments.

# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

if [ $# -eq 0 ] || [ ! -x "$1" ]; then
    echo "Usage: scripts/$(basename "$0") FLIGHTREC [CASE...]" >&2
    exit 2
fi
if [ "$(id -u)" -ne 0 ]; then
    echo "Please run this as root: its cases change users, and have namespaces of their own." >&2
    exit 2
fi
flightrec=$(realpath "$1")
if ! setpriv --reuid nobody test -x "$flightrec"; then
    echo "Servers run as the user nobody, who cannot reach $flightrec" >&2
    exit 2
fi
shift
folder=$root/tests/real/$(basename "$0")
cases=("$@")
[ $# -gt 0 ] || mapfile -t cases < <(basename -s .sh "$folder"/*.sh)
for name in "${cases[@]}"; do
    [ -f "$folder/$name.sh" ] || { echo "There is no $folder/$name.sh" >&2 && exit 2; }
done

work=$(mktemp -d)
chmod 755 "$work"
# A case that needs a limit on memory makes this cgroup. Only version 1 lets one with processes have
# children with limits.
cgroup=$(sed -n 's|^[0-9]*:memory:|/sys/fs/cgroup/memory|p' /proc/self/cgroup)
cgroup=${cgroup:-/sys/fs/cgroup}/flightrec-$$
remove_cgroup() { [ ! -d "$cgroup" ] || rmdir "$cgroup"; }
trap 'rm -rf "$work"; remove_cgroup' EXIT

# stage CASE SECONDS: runs it in $work/CASE with default settings, and shows its output if it fails.
# Its processes, mounts and regions end with its namespaces.
stage() {
    local status=0
    mkdir -m 1777 "$work/$1"
    # shellcheck disable=SC2016 # the inner shell expands these
    env -i -C "$work/$1" PATH="$PATH:/usr/sbin" HOME="$HOME" GOCACHE="$cache/go" LANG=C.UTF-8 \
        flightrec="$flightrec" cgroup="$cgroup" \
        timeout --foreground -s KILL "$2" unshare --pid --kill-child --mount-proc \
        bash -euo pipefail -c 'source "$0"; source "$1"; exit 0' \
        "$root/tests/real/support.sh" "$folder/$1.sh" >"$work/$1/output" 2>&1 </dev/null || status=$?
    remove_cgroup
    [ $status -eq 0 ] || tail -n 30 "$work/$1/output" | sed 's/^/    /'
    return $status
}
