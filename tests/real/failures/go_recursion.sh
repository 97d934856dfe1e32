# resolve recurses without end.
# names: stack overflow" in main\.resolve
# misleads: ^(Deadlock|Killed|Stuck|No cause)|null
build_go <<'END'
package main
import "runtime/debug"
func resolve(n int) int { return resolve(n+1) + 1 }
func main() { debug.SetMaxStack(8 << 20); println(resolve(0)) }
END
fails ./app
