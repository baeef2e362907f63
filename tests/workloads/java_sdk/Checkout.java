import io.pyroscope.javaagent.ProfilerSdk;
import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;

/** Serves two routes for ever, under the labels and the span ids of Pyroscope's Java SDK. */
public final class Checkout {
    private static volatile long sink;

    static void spin() {
        for (int i = 0; i < 5_000_000; i++) {
            sink = sink * 31 + i;
        }
    }

    static void pay() {
        spin();
    }

    static void search() {
        spin();
    }

    public static void main(String[] arguments) {
        ProfilerSdk sdk = new ProfilerSdk();
        long spanName = sdk.registerConstant("POST /pay");
        for (; ; ) {
            sdk.setTracingContext(0xabcL, spanName);
            Pyroscope.LabelsWrapper.run(new LabelsSet("route", "/pay", "tenant", "t1"), Checkout::pay);
            sdk.setTracingContext(0, 0);
            Pyroscope.LabelsWrapper.run(new LabelsSet("route", "/search"), Checkout::search);
        }
    }
}
