package skep.plugin;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import skep.guest.Channel;
import skep.wire.Transport;

/**
 * The cell's channel. In a template that is closed, and a script stands in for the host. Both go
 * through the same instructions, so what the JIT compiles in the template holds in the cell.
 */
final class ChannelTransport implements Transport {
    private final Iterator<byte[]> script;

    ChannelTransport(List<byte[]> script) {
        this.script = new ArrayList<>(script).iterator();
    }

    @Override
    public void send(byte[] frame, int length) {
        // If the channel is closed, the next receive says so.
        Channel.ROLE.send(frame, 0, length);
    }

    @Override
    public int receive(byte[] frame) {
        int length = Math.max(Channel.ROLE.receive(frame), scripted(frame));
        if (length < 0) throw new Lost(Lost.Cause.CLOSED);
        return length;
    }

    private int scripted(byte[] frame) {
        if (!script.hasNext()) return -1;
        byte[] next = script.next();
        System.arraycopy(next, 0, frame, 0, next.length);
        return next.length;
    }
}
