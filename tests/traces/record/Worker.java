// A worker for record.py on the JVM. Garbage lives for a few seconds, so that some of it is promoted.
import java.util.ArrayDeque;
import java.util.Scanner;

public class Worker {
    public static void main(String[] arguments) {
        var kept = new ArrayDeque<byte[]>();
        var held = new ArrayDeque<byte[]>();
        var recent = new ArrayDeque<byte[][]>();
        for (var input = new Scanner(System.in); input.hasNextInt(); ) {
            int keep = input.nextInt(), hold = input.nextInt(), churn = input.nextInt();
            recent.add(new byte[churn][1000]);
            if (recent.size() > 5) recent.remove();
            for (; keep > 0; keep--) kept.add(new byte[1000]);
            while (held.size() < hold) held.add(new byte[1000]);
            while (held.size() > hold) held.remove();
        }
    }
}
