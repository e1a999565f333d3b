import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class StatsTest {
    @Test
    void sum() {
        assertEquals(6, Stats.sum(new int[] {1, 2, 3}));
    }

    @Test
    void max() {
        assertEquals(9, Stats.max(new int[] {4, 9, 2}));
    }

    @Test
    void maxOfNegatives() {
        assertEquals(-2, Stats.max(new int[] {-7, -2, -5}));
    }
}
