import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.rmi.Remote;
import java.rmi.RemoteException;
import java.rmi.server.UnicastRemoteObject;

/** The usual way to call an object in another JVM, for comparison. It is on loopback, and confines nothing. */
public final class Rmi {
    /** Held here, or it would be collected. */
    private static final Echo SERVED = new Echo() {
        @Override
        public double[] at(double t, double[] y) {
            return y;
        }

        @Override
        public Object echo(Object value) {
            return value;
        }
    };

    private Rmi() {}

    public interface Echo extends Remote {
        double[] at(double t, double[] y) throws RemoteException;

        Object echo(Object value) throws RemoteException;
    }

    /** The server, which prints its stub and ends with its parent. */
    public static void main(String[] arguments) throws Exception {
        System.setProperty("java.rmi.server.hostname", "127.0.0.1");
        Remote stub = UnicastRemoteObject.exportObject(SERVED, 0, null,
                port -> new ServerSocket(port, 0, InetAddress.getByName("127.0.0.1")));
        try (ObjectOutputStream out = new ObjectOutputStream(System.out)) {
            out.writeObject(stub);
        }
        System.in.readAllBytes();
        System.exit(0);
    }

    static double microseconds(double[] y) throws Exception {
        return microseconds(echo -> echo.at(0, y));
    }

    static double microseconds(Timing.Use<Echo> call) throws Exception {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        Process server = new ProcessBuilder(java, "-cp", System.getProperty("java.class.path"), "Rmi").start();
        try (ObjectInputStream in = new ObjectInputStream(server.getInputStream())) {
            Echo echo = (Echo) in.readObject();
            return Timing.microseconds(() -> call.of(echo));
        } finally {
            server.destroy();
        }
    }
}
