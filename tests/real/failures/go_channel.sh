# Handlers block in audit, as they send to a channel that nobody reads.
# names: main\.audit \(app\.go:[0-9]+\) > runtime\.chansend
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)
build_go <<'END'
package main
import ("net/http"; "os")
var trail = make(chan string)
func audit(path string) { trail <- path }
func main() {
    http.ListenAndServe(os.Args[1], http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
        os.Create("reached")
        audit(request.URL.Path)
    }))
}
END
start ./app "127.0.0.1:$port"
await listens
for _ in 1 2 3; do fetch & done
await test -e reached
look_at "$pid"
