# It waits for a child whose output nobody reads.
# names: its child, pid [0-9]+ "seq".*write to the full pipe.*only reader is this process
# misleads: ^(Crash|Killed|Exited|Failing)
build_java <<'END'
public class App {
    public static void main(String[] words) throws Exception {
        new ProcessBuilder("seq", "1000000").start().waitFor();
    }
}
END
start java -Xmx32m -cp . App
await pgrep -x seq
look_at "$pid"
