# The database's port refuses the connection, and nothing handles that error.
# names: ECONNREFUSED 127\.0\.0\.1:[0-9]+
# misleads: ^(Crash|Deadlock|Killed|Stuck|No cause)
echo "require('net').connect($port, '127.0.0.1');" >app.js
fails node app.js
