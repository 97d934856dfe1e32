# wait_ready spins on a flag that nobody sets.
# names: busy (in|inside|mostly inside) [^;]*app::wait_ready
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)
build_rust -O <<'END'
use std::sync::atomic::*;
static READY: AtomicBool = AtomicBool::new(false);
#[inline(never)]
fn wait_ready() { while !READY.load(Ordering::Acquire) { std::thread::yield_now() } }
fn main() { std::fs::File::create("reached").unwrap(); wait_ready() }
END
hangs ./app
