# An upstream accepts and never answers, so requests hang.
# names: (waits|waited|waiting) for (an answer|a reply) from .*127\.0\.0\.1
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)
upstream=$(free_port)
$python - "$upstream" <<'END' &
import socket, sys, time
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
open("listening", "w")
peer = server.accept()
open("reached", "w")
time.sleep(100)
END
await test -e listening
start_nginx "location / { proxy_pass http://127.0.0.1:$upstream; }"
await listens
fetch &
await test -e reached
look_at "$(nginx_worker)"
