# A worker that has dropped its privileges, and takes no lock, is killed.
start_nginx 'location / { return 200 ok; }'
await fetch
worker=$(nginx_worker)
has_been_swept() { "$flightrec" show stacks /dev/shm/flightrec-nginx-"$worker"-* | grep epoll_wait; }
await has_been_swept
kill -KILL "$worker"
await compgen -G "nginx*-$worker-*"
kill "$pid"
await has_no_watcher
first_screen nginx*-"$worker"-*
must_have screen '^Killed by SIGKILL' 'ngx_process_events_and_timers.* epoll_wait'
head -n 1 screen
