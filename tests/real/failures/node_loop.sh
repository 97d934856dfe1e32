# dropRepeats is quadratic, and blocks the event loop.
# names: busy.*dropRepeats
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)|leak
cat >app.js <<'END'
function dropRepeats() {
  const items = Array.from({ length: 2e6 }, (_, index) => index);
  require("fs").writeFileSync("reached", "");
  return items.filter((item, index) => items.indexOf(item) == index);
}
setTimeout(dropRepeats, 100);
END
hangs node app.js
