import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.File;
import org.junit.jupiter.api.Test;

class SumTest {
    @Test
    void adds() {
        assertEquals(3, Sum.of(1, 2));
    }

    @Test
    void isConfined() {
        assertFalse(new File("/etc/debian_version").exists());
    }

    @Test
    void overflows() {
        assertEquals(1L << 31, Sum.of(Integer.MAX_VALUE, 1));
    }
}
