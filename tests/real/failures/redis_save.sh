# SAVE blocks as it opens its temporary file, which is a FIFO with no reader.
# names: rdbSave.*temp-[0-9]+\.rdb
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)|leak
start_redis
await listens
mkfifo "temp-$pid.rdb"
redis-cli -h 127.0.0.1 -p "$port" save &
await grep -q 'wait_for_partner\|fifo_open' "/proc/$pid/wchan"
look_at "$pid"
