# A backend waits for a table's lock.
make_database
start_postgres
await sql -c 'create table a (x int)'
sql -c 'begin; lock a; select pg_sleep(100)' &
await backend_where "wait_event = 'PgSleep'"
sql -c 'select * from a' &
await backend_where "wait_event_type = 'Lock'"
look_at "$(backend_where "wait_event_type = 'Lock'")"
"$flightrec" show stacks look.flight >frames
must_have frames ProcSleep LockAcquire PostgresMain
must_have screen ProcSleep
head -n 1 screen
