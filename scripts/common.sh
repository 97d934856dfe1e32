# shellcheck shell=bash
# What the scripts share: installing packages, and building. Source it; it changes no folder.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=$(getconf _NPROCESSORS_ONLN)
# Outside the checkout, so that a fresh clone finds it warm. It may be removed at any time.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/flightrec

# Each is a Debian package, and how to tell that it is there: a program, a pkg-config module, or a
# header or library that the C compiler finds.
build_needs=(gcc:program:cc libc6-dev:header:stdio.h cmake:program:cmake
    ninja-build:program:ninja pkg-config:program:pkg-config liburcu-dev:module:liburcu-bp
    libxxhash-dev:module:libxxhash libjson-c-dev:module:json-c zlib1g-dev:module:zlib
    libzstd-dev:module:libzstd libdw-dev:module:libdw liblzma-dev:module:liblzma
    libiberty-dev:library:libiberty.a)
test_needs=("${build_needs[@]}" libcmocka-dev:module:cmocka g++:program:c++ binutils:program:addr2line
    gzip:program:gzip zstd:program:zstd diffutils:program:diff libdebuginfod1:library:libdebuginfod.so.1
    make:program:make perl:program:pod2man xz-utils:program:xz)

is_present() {
    case $1 in
    program) command -v "$2" ;;
    module) pkg-config --exists "$2" ;;
    header) echo "#include <$2>" | cc -E - ;;
    library) [[ $(cc -print-file-name="$2") == /* ]] ;;
    package) [ "$(dpkg-query -W -f '${db:Status-Status}' "$2")" = installed ] ;;
    esac >/dev/null 2>&1
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then
        "$@"
    else
        sudo "$@"
    fi
}

# Installs whichever of the needs given are missing.
need() {
    local missing=() entry package how what
    for entry in "$@"; do
        IFS=: read -r package how what <<<"$entry"
        is_present "$how" "$what" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    if ! is_present program apt-get; then
        echo "Please install your system's equivalents of these Debian packages: ${missing[*]}" >&2
        exit 2
    fi
    local using=apt-get
    if [ "$(id -u)" -ne 0 ]; then
        if ! is_present program sudo; then
            echo "Please run this as root first: apt-get install ${missing[*]}" >&2
            exit 2
        fi
        using="sudo apt-get"
    fi
    echo "Installing with $using: ${missing[*]}" >&2
    # One stale source fails the update, while the packages may well be there.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Debian starts a server when it installs one, and at every boot. The tests start their own.
need_redis() {
    if ! is_present program redis-server; then
        need redis-server:program:redis-server
        as_root update-rc.d redis-server disable >&2 || true
        as_root service redis-server stop >&2
    fi
    need redis-tools:program:redis-cli
}

# Real servers and interpreters to record.
need_servers() {
    need_redis
    need nginx-light:package:nginx memcached:program:memcached postgresql:package:postgresql \
        python3:package:python3 nodejs:program:node default-jdk-headless:program:javac procps:program:pgrep
}

conda_prefix=$cache/conda
# Apart, so that no test links against the libraries that a program brings along.
conda_programs=$cache/conda-programs
# Apart too, and on no search path: one test loads it in place of the system's.
conda_json_c=$cache/conda-json-c

# need_from_conda PREFIX NAME[=VERSION]: headers and libraries are only compiled against or read, so
# only a package for $conda_programs comes with its dependencies.
need_from_conda() {
    local prefix=$1 package=$2 action=install log dependencies=(--no-deps)
    if compgen -G "$prefix/conda-meta/${package/=/-}-*.json" >/dev/null; then
        return 0
    fi
    [ "$prefix" != "$conda_programs" ] || dependencies=()
    [ -d "$prefix/conda-meta" ] || action=create
    echo "Installing from conda-forge into $prefix: $package" >&2
    if ! log=$(micromamba "$action" --yes --quiet "${dependencies[@]}" --prefix "$prefix" \
        --override-channels --channel conda-forge "$package" 2>&1); then
        printf '%s\n' "$log" "Could not install $package with micromamba" >&2
        exit 2
    fi
}

# need_node_modules FOLDER: installs what its package-lock.json lists, unless that is there.
need_node_modules() {
    need nodejs:program:node npm:program:npm
    if [ ! "$root/$1/node_modules/.package-lock.json" -nt "$root/$1/package-lock.json" ]; then
        echo "Installing with npm into $1/node_modules" >&2
        (cd "$root/$1" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2)
    fi
}

# What opens the report's page, for its tests and its benchmark.
need_browser() {
    need chromium:program:chromium
    need_node_modules analyzer/output/report
}

# All that some test would skip without, and that some file needs in order to be compiled and linted.
need_everything() {
    need "${test_needs[@]}" ccache:program:ccache
    # Real programs to record, and real headers to compile against.
    need sqlite3:program:sqlite3 python3:program:python3
    need libjemalloc2:library:libjemalloc.so.2 libmimalloc2.0:library:libmimalloc.so.2 \
        libtcmalloc-minimal4:library:libtcmalloc_minimal.so.4
    need valgrind:program:valgrind libclang-rt-dev:package:libclang-rt-dev
    need_redis
    need_from_conda "$conda_prefix" tracy-profiler-client=0.13.1
    need meson:program:meson
    need_from_conda "$conda_prefix" cuda-nvtx-dev
    # The readers of what flightrec writes, and a compiler that writes traces.
    need protobuf-compiler:program:protoc clang:program:clang \
        golang-go:program:go libdevel-nytprof-perl:package:libdevel-nytprof-perl
    need_browser
    need_node_modules tests/export
    need_from_conda "$conda_programs" duckdb-cli
    # The json-c of Debian 13, whose strict mode differs.
    need_from_conda "$conda_json_c" json-c=0.18
    # Other linkers, and what shrinks and packs debug information.
    need mold:program:mold lld:program:ld.lld dwz:program:dwz llvm:program:llvm-dwp
    # What the stacks of hung programs are compared with.
    need elfutils:program:eu-stack
    # What renders the man pages and drives the completions, and what the manual's examples use.
    need zsh:program:zsh mandoc:program:mandoc groff-base:program:groff jq:program:jq \
        bash-completion:package:bash-completion
    # The benchmark's peers.
    need libsqlite3-dev:module:sqlite3 liblttng-ust-dev:module:lttng-ust
}

# Has CMake and the tests look among what need_from_conda has installed.
use_conda_prefix() {
    if [ -d "$conda_prefix" ]; then
        export FLR_TRACY_PREFIX=${FLR_TRACY_PREFIX:-$conda_prefix}
        export CMAKE_INCLUDE_PATH=${CMAKE_INCLUDE_PATH:+$CMAKE_INCLUDE_PATH:}$conda_prefix
    fi
    if [ -d "$conda_json_c" ]; then
        export FLR_JSON_C_0_18_PREFIX=${FLR_JSON_C_0_18_PREFIX:-$conda_json_c}
    fi
    export PATH=$PATH:$conda_programs/bin
}

# programs_left_out LIST: a pattern for ctest's -E, of the programs that a left_out.txt names whole.
programs_left_out() {
    echo "^($(awk '/^[a-z]/ && NF == 1' "$1" | paste -sd '|'))\$"
}

# build FOLDER [CMAKE_OPTION...]: builds `$targets`, or everything, and is quiet unless it fails.
build() {
    local folder=$1 log defaults=(CMAKE_GENERATOR=Ninja)
    shift
    # As variables, these leave a folder that is configured already as it is.
    if is_present program ccache; then
        defaults+=(CMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache)
    fi
    echo "Building in $folder" >&2
    # shellcheck disable=SC2086 # `targets` is a list of words
    if ! log=$(env "${defaults[@]}" cmake -S "$root" -B "$folder" "$@" 2>&1 &&
        cmake --build "$folder" --parallel "$jobs" ${targets:+--target $targets} 2>&1); then
        grep -v '^\[[0-9]*/[0-9]*\] ' <<<"$log" >&2 # all but Ninja's progress
        exit 2
    fi
}

# step COMMAND...: runs one part of a long script, and says how long it took.
step() {
    local began=$SECONDS
    echo "== $*"
    "$@"
    echo "== $* took $((SECONDS - began)) s; $SECONDS s so far"
}
