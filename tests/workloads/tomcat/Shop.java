import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ThreadFactory;
import java.util.zip.Deflater;
import jdk.jfr.Event;
import jdk.jfr.FlightRecorder;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import org.apache.catalina.startup.Tomcat;

/**
 * A shop on Tomcat, each of whose routes plants one incident. Its arguments are a folder for its files, and the port of
 * a supplier on this host. It prints its own port, and runs until its standard input ends.
 */
public final class Shop extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Name("shop.Request")
    @StackTrace(false)
    static final class Request extends Event {
        String route;
    }

    static final class Inventory {}

    /** A session has many fields, so that its own class shows in the heap. An array in it would show instead. */
    record Session(long id, long user, long began, long seen, long cart, long total, long region, long flags) {}

    record Product(Product next) {}

    /** A virtual thread cannot leave its carrier while it initializes a class. */
    static final class SlowToLoad {
        static {
            pause(50);
        }
    }

    private static final Inventory inventory = new Inventory();
    private static final List<Session> sessions = new ArrayList<>();
    private static Path folder;
    private static int supplierPort;
    private static volatile Object sink;

    static void pause(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    /** This route plants no incident. It does ordinary work of about a millisecond. */
    static void browse() {
        List<String> rows = new ArrayList<>();
        for (int i = 0; i < 1000; i++) {
            rows.add(String.format("<li>%d</li>", i * 7919 % 1000));
        }
        rows.sort(null);
        sink = String.join("\n", rows);
    }

    static void remember() {
        synchronized (sessions) {
            for (int i = 0; i < 200_000; i++) {
                sessions.add(new Session(i, i, i, i, i, i, i, i));
            }
        }
    }

    static void reserve() {
        synchronized (inventory) {
            pause(100);
        }
    }

    /** A long list cannot be marked in parallel, so the collection takes long. */
    static void reloadCatalog() {
        Product first = null;
        for (int i = 0; i < 6_000_000; i++) {
            first = new Product(first);
        }
        sink = first;
        System.gc();
        sink = null;
    }

    static void reprice() {
        long price = 1;
        for (long end = System.nanoTime() + 2_000_000_000L; System.nanoTime() < end; ) {
            for (int i = 0; i < 1_000_000; i++) {
                price = price * 31 + (price >>> 7);
            }
        }
        sink = price;
    }

    static void compressInvoices() {
        byte[] invoices = new byte[1 << 20];
        byte[] packed = new byte[2 << 20];
        Random random = new Random(1);
        for (int i = 0; i < invoices.length; i += 2) {
            invoices[i] = (byte) random.nextInt(16);
        }
        for (long end = System.nanoTime() + 3_000_000_000L; System.nanoTime() < end; ) {
            Deflater deflater = new Deflater(Deflater.DEFAULT_COMPRESSION);
            deflater.setInput(invoices);
            deflater.finish();
            deflater.deflate(packed);
            deflater.end();
        }
    }

    static void askSupplier() throws IOException {
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), supplierPort)) {
            socket.getOutputStream().write("GET / HTTP/1.0\r\n\r\n".getBytes());
            socket.getInputStream().readAllBytes();
        }
    }

    /** Virtual threads are reached by reflection, so that JDK 17 can compile this. */
    static void sendMail() throws ReflectiveOperationException, InterruptedException {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        ThreadFactory factory =
                (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 1500; i++) {
            Thread thread = factory.newThread(i == 0 ? () -> sink = new SlowToLoad() : () -> pause(20));
            // Half of the names differ only in a number, and the others in their letters.
            thread.setName(i % 2 == 0 ? "mail-" + i : "to-" + (char) ('a' + i % 25) + (char) ('a' + i / 60));
            thread.start();
            threads.add(thread);
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        Request event = new Request();
        event.route = request.getRequestURI();
        event.begin();
        try {
            switch (event.route) {
                case "/browse" -> browse();
                case "/login" -> remember();
                case "/reserve" -> reserve();
                case "/reload" -> reloadCatalog();
                case "/reprice" -> reprice();
                case "/invoices" -> compressInvoices();
                case "/quote" -> askSupplier();
                case "/mail" -> sendMail();
                case "/collect" -> System.gc();
                case "/dump" -> FlightRecorder.getFlightRecorder().getRecordings().get(0).dump(folder.resolve("dump.jfr"));
                default -> response.setStatus(HttpServletResponse.SC_NOT_FOUND);
            }
        } catch (ReflectiveOperationException | InterruptedException e) {
            throw new IOException(e);
        }
        event.commit();
    }

    public static void main(String[] arguments) throws Exception {
        folder = Files.createDirectories(Path.of(arguments[0]));
        supplierPort = Integer.parseInt(arguments[1]);
        Tomcat tomcat = new Tomcat();
        tomcat.setSilent(true);
        tomcat.setBaseDir(folder.toString());
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Tomcat.addServlet(tomcat.addContext("", null), "shop", new Shop()).addMapping("/*");
        tomcat.start();
        System.out.println(tomcat.getConnector().getLocalPort());
        Thread watcher = new Thread(() -> {
            try {
                System.in.readAllBytes();
            } catch (IOException e) {
                throw new IllegalStateException(e);
            }
            System.exit(0);
        });
        watcher.start();
    }
}
