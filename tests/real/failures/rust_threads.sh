# Threads are spawned without end, up to the limit on processes.
# names: failed to spawn thread.*pthread_create failed with EAGAIN
# misleads: ^(Deadlock|Killed|Stuck|No cause)
build_rust <<'END'
fn main() { loop { std::thread::spawn(|| std::thread::park()); } }
END
through=(setpriv --reuid 61235 --regid 61235 --clear-groups prlimit --nproc=60)
fails ./app
