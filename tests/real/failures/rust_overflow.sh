# An addition overflows in total.
# names: add with overflow" in app::total
# misleads: ^(Deadlock|Killed|Stuck|No cause)|stack overflow
build_rust -C panic=abort <<'END'
fn total(parts: &[u8]) -> u8 { parts.iter().fold(0, |sum, part| sum + part) }
fn main() { println!("{}", total(&[200, 100])) }
END
fails ./app
