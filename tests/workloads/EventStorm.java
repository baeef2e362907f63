import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Random;
import jdk.jfr.Recording;

/**
 * Writes an event-heavy recording: allocation events from a few thousand stacks, with CPU samples among them.
 * Run it with tiny TLABs, so that nearly every allocation is an event.
 *
 * <p>usage: EventStorm FILE MILLIONS-OF-ALLOCATIONS
 */
public class EventStorm {
    private static final int DEPTH = 11;
    private static volatile Object sink;

    static void descend(int path, int depth) {
        if (depth == 0) {
            sink = new byte[1024];
        } else if (path % 2 == 0) {
            left(path / 2, depth - 1);
        } else {
            right(path / 2, depth - 1);
        }
    }

    static void left(int path, int depth) {
        descend(path, depth);
    }

    static void right(int path, int depth) {
        descend(path, depth);
    }

    public static void main(String[] args) throws IOException {
        Random random = new Random(1);
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ObjectAllocationInNewTLAB").withStackTrace();
            recording.enable("jdk.ObjectAllocationOutsideTLAB").withStackTrace();
            recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(10));
            recording.enable("jdk.ActiveSetting");
            recording.start();
            for (long left = (long) (Double.parseDouble(args[1]) * 1_000_000); left > 0; left--) {
                descend(random.nextInt(1 << DEPTH), DEPTH);
            }
            recording.stop();
            recording.dump(Path.of(args[0]));
        }
    }
}
