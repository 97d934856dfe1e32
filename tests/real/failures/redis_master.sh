# A replica's master is down, so each try to connect is refused.
# names: connect to 127\.0\.0\.1:[0-9]+ .*ECONNREFUSED
# misleads: ^(Crash|Deadlock|Killed|Exited|Stuck)|it wrote "[^"]*overcommit
start_redis --replicaof 127.0.0.1 "$(free_port)"
await has_logged 'Connection refused' 2
look_at "$pid"
