//! What a supervisor reads of a guest's programs and memory.

use std::fs::File;
use std::os::unix::fs::FileExt;

use skep_jail::view::loader;
use skep_run::channel::Channel;

use super::saved;

/// Nothing but a file is brought into a cell as a library.
pub fn elf(input: &[u8]) {
    for library in loader::libraries([saved("program", input)]) {
        assert!(library.is_absolute() && library.is_file());
    }
}

/// The guest's count of the bytes that it wrote, and its ring. The frames are those bytes.
pub fn channel(input: &[u8]) {
    const WRITTEN: u64 = 512;
    const RING_BYTES: usize = 256 << 10;
    let Some((written, ring)) = input.split_first_chunk::<8>() else { return };
    let ring = &ring[..ring.len().min(RING_BYTES)];
    let (mut channel, end) = Channel::pair(1 << 16).expect("a channel");
    let memory = File::from(end.descriptors()[0].try_clone_to_owned().expect("a descriptor"));
    for (bytes, at) in [(&written[..], WRITTEN), (ring, 4096 + RING_BYTES as u64)] {
        memory.write_all_at(bytes, at).expect("the memory is writable");
    }
    drop(end);
    let mut seen = Vec::new();
    while let Ok(frame) = channel.receiver.receive(None) {
        seen.extend((frame.len() as u32).to_le_bytes().iter().chain(frame));
    }
    assert!(seen.len() as u64 <= u64::from_le_bytes(*written));
    assert!(seen.iter().zip(ring).all(|(seen, byte): (&u8, _)| seen == byte));
}

/// What the compiler's cell answers.
pub fn pack(input: &[u8]) {
    let Some(items) = skep_jvm::pack::read(input) else { return };
    let mut written = Vec::new();
    items.iter().for_each(|(name, content)| skep_jvm::pack::write(&mut written, name, content));
    assert_eq!(written, input);
}
