# main blocks in put, on a full queue with no consumer.
# names: ArrayBlockingQueue.put|App\.main
# misleads: ^(Crash|Deadlock|Killed|Exited|Failing)
build_java <<'END'
public class App {
    public static void main(String[] words) throws Exception {
        var queue = new java.util.concurrent.ArrayBlockingQueue<Integer>(2);
        new java.io.File("reached").createNewFile();
        for (;;) queue.put(1);
    }
}
END
hangs java -Xmx32m -cp . App
