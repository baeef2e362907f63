import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.catalina.startup.Tomcat;

/**
 * A web shop on Tomcat in which incidents can be planted while it is under load. A request for /plant?fault=NAME starts
 * one, and one with no name ends it. Its arguments are a folder for its files, its port, and the URL of its supplier.
 * It prints its port, and runs until its standard input ends.
 */
public final class Market extends HttpServlet {
    private static final long serialVersionUID = 1;

    record Product(int id, String name, BigDecimal price) {}

    record Session(long id, long user, long began, long seen, long cart, long total, long region, long flags) {}

    record Link(Link next) {}

    static final class Inventory {}

    private static final List<Product> catalog = IntStream.range(0, 20_000)
            .mapToObj(id -> new Product(id, "product " + id * 7919 % 10007, BigDecimal.valueOf(id * 31L % 9973, 2)))
            .toList();
    private static final Inventory inventory = new Inventory();
    private static final List<Session> sessions = new ArrayList<>();
    private static final Semaphore connections = new Semaphore(1);
    private static URI supplier;
    private static volatile String fault = "";
    private static volatile Object sink;

    static boolean isPlanted(String name) {
        return fault.equals(name);
    }

    static void pause(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static List<Product> someProducts(int count) {
        int first = ThreadLocalRandom.current().nextInt(catalog.size() - count);
        return catalog.subList(first, first + count);
    }

    static String renderPage() {
        return someProducts(1500).stream()
                .map(product -> String.format("<li id=%d>%s: %s</li>", product.id, product.name, product.price))
                .collect(Collectors.joining("\n"));
    }

    static String rankProducts() {
        Map<String, Product> ranks = new TreeMap<>();
        for (Product product : someProducts(isPlanted("slow_ranking") ? 18_000 : 4000)) {
            ranks.put(product.name, product);
        }
        return ranks.keySet().iterator().next();
    }

    static BigDecimal addTax() {
        BigDecimal sum = BigDecimal.ZERO;
        for (Product product : someProducts(10_000)) {
            sum = sum.add(product.price.divide(new BigDecimal("0.81"), 12, RoundingMode.HALF_UP));
        }
        return sum;
    }

    /** It takes about 5% of the samples, and about 10% with the fault strict_checks. */
    static long checkFraud(long score) {
        for (int i = isPlanted("strict_checks") ? 169_000 : 80_000; i > 0; i--) {
            score = score * score + i;
        }
        return score;
    }

    static void reserve() {
        synchronized (inventory) {
            if (isPlanted("monitor")) {
                pause(20);
            }
        }
    }

    static void borrowConnection() {
        connections.acquireUninterruptibly();
    }

    static void saveOrder() {
        borrowConnection();
        pause(isPlanted("pool") ? 22 : 0);
        connections.release();
    }

    static void askSupplier() throws IOException {
        try (InputStream reply = supplier.toURL().openStream()) {
            reply.readAllBytes();
        }
    }

    static void waitForRetry() {
        try {
            Thread.sleep(150);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    static void validate() {
        Pattern pattern = Pattern.compile("(\\w+\\s?)*\\d{2,4}");
        sink = someProducts(5000).stream().filter(product -> pattern.matcher(product.name).matches()).count();
    }

    static void parseQuantities() {
        for (Product product : someProducts(1500)) {
            try {
                sink = Integer.parseInt(product.name);
            } catch (NumberFormatException e) {
                sink = e;
            }
        }
    }

    static void drawThumbnails() {
        for (int i = 0; i < 60; i++) {
            sink = new float[25_000];
        }
    }

    static void remember() {
        synchronized (sessions) {
            for (int i = 0; i < 1000; i++) {
                sessions.add(new Session(i, i, i, i, i, i, i, i));
            }
        }
    }

    /** A long list cannot be marked in parallel, so each collection takes long. */
    static void compactHeap() {
        Link first = null;
        for (int i = 0; i < 3_000_000; i++) {
            first = new Link(first);
        }
        while (isPlanted("gc_pauses")) {
            System.gc();
            pause(2000);
        }
        sink = System.identityHashCode(first);
    }

    static void rebuildIndex() {
        while (isPlanted("busy_loop")) {
            sink = catalog.stream().collect(Collectors.groupingBy(Product::name));
            pause(8);
        }
    }

    static void plant(String name) {
        boolean hasLeaked = isPlanted("heap_leak") || isPlanted("gc_pauses");
        fault = name == null ? "" : name;
        if (isPlanted("gc_pauses")) {
            new Thread(Market::compactHeap).start();
        }
        if (isPlanted("busy_loop")) {
            new Thread(Market::rebuildIndex).start();
        }
        if (hasLeaked) {
            synchronized (sessions) {
                sessions.clear();
            }
            pause(2500);
            System.gc();
        }
    }

    static Object browse() {
        if (isPlanted("allocation")) {
            drawThumbnails();
        }
        return renderPage();
    }

    static Object search() {
        if (isPlanted("heap_leak")) {
            remember();
        }
        if (isPlanted("exceptions")) {
            parseQuantities();
        }
        return rankProducts();
    }

    static Object order() throws IOException {
        if (isPlanted("new_function")) {
            validate();
        }
        reserve();
        if (isPlanted("retries")) {
            waitForRetry();
        }
        askSupplier();
        saveOrder();
        return checkFraud(addTax().longValue());
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        switch (request.getRequestURI()) {
            case "/browse" -> response.getWriter().print(browse());
            case "/search" -> response.getWriter().print(search());
            case "/order" -> response.getWriter().print(order());
            case "/plant" -> plant(request.getParameter("fault"));
            default -> response.setStatus(HttpServletResponse.SC_NOT_FOUND);
        }
    }

    public static void main(String[] arguments) throws Exception {
        supplier = URI.create(arguments[2]);
        Tomcat tomcat = new Tomcat();
        tomcat.setSilent(true);
        tomcat.setBaseDir(arguments[0]);
        tomcat.setPort(Integer.parseInt(arguments[1]));
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Tomcat.addServlet(tomcat.addContext("", null), "market", new Market()).addMapping("/*");
        tomcat.start();
        System.out.println(tomcat.getConnector().getLocalPort());
        System.in.readAllBytes();
        System.exit(0);
    }
}
