import java.util.Arrays;
import javax.tools.ToolProvider;

/** Runs javac over and over. Its arguments are the seconds to run for, and then those of javac. */
public class CompileLoop {
    public static void main(String[] arguments) {
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000_000L;
        String[] options = Arrays.copyOfRange(arguments, 1, arguments.length);
        while (System.nanoTime() < end) {
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, options) != 0) {
                System.exit(1);
            }
        }
    }
}
