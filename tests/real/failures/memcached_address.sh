# It is to listen on an address that the host lacks: its loopback is down.
# names: bind to \[::1\].*EADDRNOTAVAIL
# misleads: ^(Crash|Deadlock|Killed|Stuck|No cause)
through=(unshare --net)
fails memcached -u nobody -l ::1 -p "$port"
