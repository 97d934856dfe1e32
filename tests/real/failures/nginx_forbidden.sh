# The worker may not read the site's files, so every request gets 403.
# names: www/a\.html.*EACCES
# misleads: ^(Crash|Deadlock|Killed|Exited|Stuck)
mkdir www
install -m 600 /dev/null www/a.html
start_nginx "root $PWD/www;"
await fetch a.html
while fetch a.html; do sleep 0.2; done &
look_at "$(nginx_worker)"
