# What the cases share. A case is pid 1 of its namespace, and any command that fails ends it.

mount -t tmpfs none /dev/shm
ulimit -Sc 0
trap 'echo "Failed: $BASH_COMMAND"; tail -n 10 log' ERR
set -E
touch log
chmod 666 log

python=/usr/bin/python3
nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
postgres_bin=$(dirname "$(find /usr/lib/postgresql -name initdb | sort -V | tail -n 1)")
through=() # a command that `flightrec run` is to be started through, such as "${nobody[@]}"

free_port() { $python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }
port=$(free_port)

# await COMMAND...: until it succeeds, for a minute at most.
await() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        [ $SECONDS -lt $deadline ] || { echo "Waited in vain for: $*" && return 1; }
        sleep 0.05
    done
}
listens() { : <"/dev/tcp/127.0.0.1/$port"; }
has_logged() { [ "$(grep -c "$1" log)" -ge "${2:-1}" ]; }
has_computed() { [ "$(ps -o cputimes= -p "$pid")" -ge "$1" ]; }
has_no_watcher() { ! pgrep -x flightrec-watch; }

# start PROGRAM...: in the background, as $pid, with both of its streams in the file `log`.
start() {
    "${through[@]}" "$flightrec" run -- "$@" >>log 2>&1 &
    pid=$!
}

first_screen() { "$flightrec" postmortem "$1" | sed -n 1,24p >screen; }

# The failure is the end of $pid.
after_its_end() {
    wait "$pid" || true
    await has_no_watcher
    first_screen ./*-"$pid"-*
}

fails() {
    start "$@"
    after_its_end
}

# look_at PID: the failure has begun and goes on. Nobody looks at a hang in its first instant.
look_at() {
    sleep 2.5
    "$flightrec" dump "$1" -o look.flight
    first_screen look.flight
}

# hangs PROGRAM...: it makes the file `reached` just before that.
hangs() {
    start "$@"
    await test -e reached
    look_at "$pid"
}

# Each builds its standard input, as ./app or the class App.
build_c() { cat >app.c && cc -g -pthread "$@" app.c -o app; }
build_cpp() { cat >app.cpp && c++ -g -pthread app.cpp -o app; }
build_go() { cat >app.go && CGO_ENABLED=1 go build -ldflags=-linkmode=external -o app app.go; }
build_rust() { cat >app.rs && rustc -g "$@" app.rs; }
build_java() { cat >App.java && javac -J-XX:TieredStopAtLevel=1 App.java; }

small_disk() { mkdir disk && mount -t tmpfs -o "size=$1,mode=777" none disk; }

limit_memory() {
    mkdir "$cgroup"
    echo "$1" >"$(compgen -G "$cgroup/memory.max" || echo "$cgroup/memory.limit_in_bytes")"
    [ ! -e "$cgroup/memory.swap.max" ] || echo 0 >"$cgroup/memory.swap.max"
    [ ! -e "$cgroup/memory.swappiness" ] || echo 0 >"$cgroup/memory.swappiness"
    # shellcheck disable=SC2016 # the inner shell expands these
    through=(sh -c 'echo 0 >"$0/cgroup.procs" && exec "$@"' "$cgroup")
}

fetch() { curl --noproxy '*' -s -o /dev/null "http://127.0.0.1:$port/${1-}"; }

start_redis() { start redis-server --bind 127.0.0.1 --port "$port" --save '' "$@"; }

# start_nginx DIRECTIVES: those of its server. It logs errors to a file of its own, as is usual.
start_nginx() {
    echo "daemon off; user nobody nogroup; pid nginx.pid; error_log error.log; events {}
          http { access_log off; server { listen 127.0.0.1:$port; $1 } }" >nginx.conf
    start nginx -e error.log -p "$PWD" -c nginx.conf
}
nginx_worker() { pgrep -P "$pid" -f 'nginx: worker'; }

make_database() { "${nobody[@]}" "$postgres_bin/initdb" -N -U test -D db >/dev/null; }
start_postgres() {
    through=("${nobody[@]}")
    start "$postgres_bin/postgres" -D db -h 127.0.0.1 -p "$port" -k ''
}
sql() { "$postgres_bin/psql" -X -At -h 127.0.0.1 -p "$port" -U test postgres "$@"; }
backend_where() { sql -c "select pid from pg_stat_activity where $1" | grep .; }

# must_have FILE PATTERN...
must_have() {
    local pattern
    for pattern in "${@:2}"; do
        grep -qE "$pattern" "$1" || { cat "$1" && echo "That lacks: $pattern" && return 1; }
    done
}
