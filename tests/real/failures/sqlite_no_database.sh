# The file is no database.
# names: file is not a database
# misleads: ^(Crash|Deadlock|Killed|Stuck|No cause)
seq 9999 >a.db
fails sqlite3 a.db 'select * from a'
