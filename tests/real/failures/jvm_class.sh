# A class is missing from the class path.
# names: (ClassNotFoundException|NoClassDefFoundError) "Dep"
# misleads: ^(Crash|Deadlock|Killed|Stuck|No cause)
build_java <<'END'
class Dep { static void use() {} }
public class App { public static void main(String[] words) { Dep.use(); } }
END
rm Dep.class
fails java -Xmx32m -cp . App
