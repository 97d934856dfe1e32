# A join without an index scans the table for each row.
# names: busy.*(full scan|from a x join)
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)|^Stuck|leak
sqlite3 a.db 'create table a as select value v from generate_series(1, 200000)'
start sqlite3 a.db 'pragma automatic_index = 0' 'select count(*) from a x join a y on x.v = y.v + 1'
await has_computed 1
look_at "$pid"
