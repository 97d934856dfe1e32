# C code that Go calls dereferences null, in parse_blob.
# names: null dereference in parse_blob
# misleads: ^(Deadlock|Killed|Stuck|No cause)|stack overflow
build_go <<'END'
package main
// int parse_blob(int *blob) { return *(volatile int *)blob; }
import "C"
func main() { println(C.parse_blob(nil)) }
END
fails ./app
