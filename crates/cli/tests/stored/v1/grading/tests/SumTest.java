import org.junit.jupiter.api.*;

class SumTest {
    @Test void adds() { Assertions.assertEquals(3, Sum.of(1, 2)); }
    @Test @Tag("late") void carries() { Assertions.assertEquals(10, Sum.of(5, 5)); }
}
