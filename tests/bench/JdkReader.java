import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedStackTrace;
import jdk.jfr.consumer.RecordingFile;

/**
 * Prints a recording's folded stacks by the JDK's own reader, for the benchmarks.
 *
 * <p>usage: JdkReader FILE cpu|alloc
 */
public class JdkReader {
    static long valueOf(RecordedEvent event, boolean wantsCpu) {
        return switch (event.getEventType().getName()) {
            case "jdk.ExecutionSample" -> wantsCpu ? 1 : 0;
            case "jdk.ObjectAllocationInNewTLAB" -> wantsCpu ? 0 : event.getLong("tlabSize");
            case "jdk.ObjectAllocationOutsideTLAB" -> wantsCpu ? 0 : event.getLong("allocationSize");
            default -> 0;
        };
    }

    static String fold(RecordedStackTrace stack) {
        List<RecordedFrame> frames = stack == null ? List.of() : stack.getFrames();
        if (frames.isEmpty()) {
            return "[no stack]";
        }
        StringBuilder text = new StringBuilder(stack.isTruncated() ? "[truncated];" : "");
        for (int i = frames.size() - 1; i >= 0; i--) {
            var method = frames.get(i).getMethod();
            text.append(method == null ? "[unknown]" : method.getType().getName() + "." + method.getName());
            text.append(i > 0 ? ";" : "");
        }
        return text.toString();
    }

    public static void main(String[] args) throws IOException {
        Map<RecordedStackTrace, Long> byTrace = new IdentityHashMap<>();
        try (RecordingFile file = new RecordingFile(Path.of(args[0]))) {
            while (file.hasMoreEvents()) {
                RecordedEvent event = file.readEvent();
                long value = valueOf(event, args[1].equals("cpu"));
                if (value != 0) {
                    byTrace.merge(event.getStackTrace(), value, Long::sum);
                }
            }
        }
        Map<String, Long> byName = new HashMap<>();
        byTrace.forEach((stack, value) -> byName.merge(fold(stack), value, Long::sum));
        StringBuilder out = new StringBuilder();
        byName.forEach((stack, value) -> out.append(stack).append(' ').append(value).append('\n'));
        System.out.print(out);
    }
}
