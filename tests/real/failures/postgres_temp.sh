# The temporary files of a sort fill their disk, and the query fails.
# names: pgsql_tmp.*(ENOSPC|No space left)
# misleads: ^(Crash|Deadlock|Killed|Exited|Stuck)|leak
small_disk 1m
make_database
ln -s "$PWD/disk" db/base/pgsql_tmp
start_postgres
await sql -c 'select 1'
sql -c 'select count(*) from (select * from generate_series(1, 900000) order by 1 desc) a' \
    -c '\! sleep 100' &
await has_logged 'No space left'
look_at "$(backend_where "query like 'select count%'")"
