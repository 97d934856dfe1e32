# SIGSTOP has stopped the process.
# names: process is stopped
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)
start memcached -u nobody -l 127.0.0.1 -p "$port"
await listens
kill -STOP "$pid"
look_at "$pid"
