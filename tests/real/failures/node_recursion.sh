# walk recurses without end.
# names: call stack size exceeded" in walk
# misleads: ^(Crash|Deadlock|Killed|Stuck|No cause)
cat >app.js <<'END'
function walk(item) { return walk(item.next); }
const item = {};
item.next = item;
walk(item);
END
fails node app.js
