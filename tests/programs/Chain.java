// Burns CPU under a chain of calls that passes from compiled code to the interpreter and back.
public class Chain {
    static long inner(long seed) {
        for (int i = 0; i < 20; i++) {
            seed = seed * 31 + (seed >>> 7);
        }
        return seed;
    }

    static long middle(long seed) {
        return inner(seed) + inner(seed + 1);
    }

    static long interpreted(long seed) {
        long first = middle(seed), second = middle(first), third = middle(second);
        return first + second + third;
    }

    static long outer(long seed) {
        for (int i = 0; i < 200; i++) {
            seed = interpreted(seed);
        }
        return seed;
    }

    public static void main(String[] arguments) {
        long seed = 1;
        for (int i = 0; i < 30_000; i++) {
            seed = outer(seed);
        }
        System.out.println(seed);
    }
}
