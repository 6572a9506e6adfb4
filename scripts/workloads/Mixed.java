// Run from its source, so that the time includes Java's own compiler: much code that runs only a few times.
import java.util.*;

public class Mixed {
    public static void main(String[] arguments) {
        Random random = new Random(1);
        TreeMap<String, Integer> counts = new TreeMap<>();
        for (int round = 0; round < 300000; round++) {
            counts.merge(Integer.toString(random.nextInt(50000), 36), 1, Integer::sum);
        }
        System.out.println(counts.size() + " " + counts.values().stream().mapToDouble(Math::sqrt).sum());
    }
}
