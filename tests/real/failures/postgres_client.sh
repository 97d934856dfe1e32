# A client has stopped reading its result, so the backend cannot send.
# names: (Stuck|to (write|send)|not read).*127\.0\.0\.1
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)
make_database
start_postgres
await sql -c 'select 1'
mkfifo unread
exec 7<>unread
sql -c "copy (select repeat('x', 1000) from generate_series(1, 90000)) to stdout" >unread &
await backend_where "wait_event = 'ClientWrite'"
look_at "$(backend_where "query like 'copy%'")"
