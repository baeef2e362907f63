import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.FlightRecorder;

/**
 * A JVM to profile: it computes, allocates, waits for a monitor and parks. For each line on its standard input it
 * starts a new JFR chunk and prints "rotated". It exits cleanly when the input closes. Its argument, if it has one,
 * is the number of threads that work.
 */
public class Orders {
    private static final Object STOCK = new Object();
    private static volatile Object lastInvoice;

    static int countPrimes(int limit) {
        int count = 0;
        for (int candidate = 2; candidate < limit; candidate++) {
            int divisor = 2;
            while (divisor * divisor <= candidate && candidate % divisor != 0) {
                divisor++;
            }
            count += divisor * divisor > candidate ? 1 : 0;
        }
        return count;
    }

    static void renderInvoice(int lines) {
        List<String> invoice = new ArrayList<>();
        for (int line = 0; line < lines; line++) {
            invoice.add("item " + line);
        }
        lastInvoice = invoice;
    }

    static void reserveStock() {
        synchronized (STOCK) {
            LockSupport.parkNanos(25_000_000);
        }
    }

    static void serve() {
        while (true) {
            renderInvoice(countPrimes(100_000));
            reserveStock();
        }
    }

    public static void main(String[] args) throws IOException {
        int workerCount = args.length > 0 ? Integer.parseInt(args[0]) : 3;
        for (int i = 0; i < workerCount; i++) {
            Thread worker = new Thread(Orders::serve, "worker-" + i);
            worker.setDaemon(true);
            worker.start();
        }
        System.out.println("ready");
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        while (commands.readLine() != null) {
            FlightRecorder.getFlightRecorder().takeSnapshot().close();
            System.out.println("rotated");
        }
    }
}
