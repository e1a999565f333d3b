import java.nio.file.*;

public class Main {
    public static void main(String[] args) throws Exception {
        for (String name : args) {
            try {
                System.out.print(Files.readString(Path.of(name)));
            } catch (java.io.IOException e) {
                System.out.println("refused");
            }
        }
    }
}
