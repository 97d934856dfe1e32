# The write-ahead log fills its disk during an update.
# names: a\.db-wal.*ENOSPC
# misleads: ^(Crash|Deadlock|Killed|Stuck|No cause)
small_disk 2m
sqlite3 disk/a.db 'pragma journal_mode = wal' \
    'create table a as select randomblob(1000) b from generate_series(1, 700)'
fails sqlite3 disk/a.db 'update a set b = randomblob(3000)'
