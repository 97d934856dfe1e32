# main waits to lock a file that an earlier run still holds.
# names: main \(app\.py.*job\.lock, which pid [0-9]+ "sleep" holds
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)
flock -F job.lock sleep 100 &
await pgrep -f '^sleep 100'
cat >app.py <<'END'
import fcntl
def main():
    lock = open("job.lock")
    open("reached", "w")
    fcntl.flock(lock, fcntl.LOCK_EX)
main()
END
hangs "$python" app.py
