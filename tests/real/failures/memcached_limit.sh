# -c is above the hard limit on descriptors.
# names: rlimit for open files
# misleads: ^(Crash|Deadlock|Killed|Stuck|No cause)
through=("${nobody[@]}" prlimit --nofile=256:256)
fails memcached -l 127.0.0.1 -p "$port" -c 5000
