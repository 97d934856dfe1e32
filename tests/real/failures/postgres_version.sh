# The data directory is of another major version.
# names: incompatible.*version 9\.6
# misleads: ^(Crash|Deadlock|Killed|Stuck|No cause)
make_database
echo 9.6 >db/PG_VERSION
start_postgres
after_its_end
